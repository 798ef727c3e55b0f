"""For `python -m bench` and `accelerate launch -m bench`."""

from bench.cli import main

if __name__ == "__main__":
    main()

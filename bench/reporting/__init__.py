"""Tables, figures and the leaderboard: pure functions of records."""

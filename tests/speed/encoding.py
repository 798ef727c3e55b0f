"""Encoding, beside OpenVINO, ONNX Runtime and sentence-transformers, each at its best."""

import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from timing import DEVICE, GPU, limit, planned, race, seconds

from bench.model.hardware import Hardware
from bench.runs.trial import encoder_of

CPU_PASSAGES = 1000


ONNX = "Xenova/all-MiniLM-L6-v2"


def in_sorted_batches(tokenizer, texts, size, compute):
    """Mean-pooled vectors, where `compute` maps a list of padded batches to their token vectors."""
    ids = tokenizer(texts, truncation=True, max_length=128)["input_ids"]
    order, batches = np.argsort([-len(own) for own in ids]), []
    for start in range(0, len(order), size):
        rows = [ids[i] for i in order[start : start + size]]
        padded = np.array([row + [0] * (len(rows[0]) - len(row)) for row in rows])
        batches.append({"input_ids": padded, "attention_mask": (padded > 0) * 1, "token_type_ids": padded * 0})
    masks = (batch["attention_mask"][..., None].astype(np.float32) for batch in batches)
    pooled = [(states * mask).sum(1) / mask.sum(1) for states, mask in zip(compute(batches), masks, strict=True)]
    return np.concatenate(pooled)[np.argsort(order)]


def openvino_modes(bf16):
    sys.modules["openvino_telemetry"] = None  # or importing OpenVINO reports to its makers
    import openvino

    for hint in ("LATENCY", "THROUGHPUT"):
        settings = {"PERFORMANCE_HINT": hint, "INFERENCE_PRECISION_HINT": "bf16" if bf16 else "f32"}
        queue = openvino.AsyncInferQueue(
            openvino.compile_model(hf_hub_download(ONNX, "onnx/model.onnx"), "CPU", settings)
        )

        def compute(batches, queue=queue):
            found = {}
            queue.set_callback(lambda request, i: found.update({i: request.get_output_tensor(0).data.copy()}))
            for i, batch in enumerate(batches):
                queue.start_async(batch, i)
            queue.wait_all()
            return [found[i] for i in range(len(batches))]

        yield compute


def onnx_modes(file):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    for within in {1, torch.get_num_threads()}:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = within
        session = onnxruntime.InferenceSession(
            hf_hub_download(ONNX, f"onnx/{file}"), settings, ["CPUExecutionProvider"]
        )
        pool = ThreadPoolExecutor(torch.get_num_threads() // within)
        yield lambda batches, s=session, p=pool: list(p.map(lambda batch: s.run(None, batch)[0], batches))


def at_its_best(ways, texts):
    """The quickest of a rival's settings, on a fifth of the texts."""
    ways[0](texts[:16])
    return min(ways, key=lambda way: seconds(partial(way, texts[::5])))


def encoding(options):
    from sentence_transformers import SentenceTransformer

    plan, documents = planned(options, "cssrs", settings={"pooling": "mean", "long_segments": "cut"})
    segments = [segment for document in documents for segment in document.segments]
    segments = segments if GPU else random.Random(0).sample(segments, CPU_PASSAGES)
    encoder, texts = encoder_of(plan), [segment.text for segment in segments]
    hardware, backbone = Hardware.detect(encoder.settings), encoder.load()
    model = SentenceTransformer(str(plan.encoder.folder), device=DEVICE.type).to(
        torch.bfloat16 if hardware.bf16 else torch.float32
    )
    model.max_seq_length = encoder.settings.max_tokens

    def batched(modes):
        return [partial(in_sorted_batches, model.tokenizer, size=n, compute=mode) for mode in modes for n in (4, 8, 32)]

    sizes = (256, 1024) if GPU else (8, 32)
    rivals = {f"sentence-transformers, {hardware.precision}": [partial(model.encode, batch_size=n) for n in sizes]}
    if not GPU:
        rivals[f"OpenVINO, {hardware.precision}"] = batched(openvino_modes(hardware.bf16))
        rivals["ONNX Runtime, fp32"] = batched(onnx_modes("model.onnx"))
        rivals["ONNX Runtime, int8"] = batched(onnx_modes("model_quantized.onnx"))
    tokens = backbone.tokenizer(segments).lengths.sum()
    print(f"  {len(segments):,} passages of cssrs, {tokens:,} tokens, {plan.encoder.name}")
    contenders = {f"product, {hardware.precision}": lambda: encoder.encode(segments)}
    ours = torch.from_numpy(encoder.encode(segments[:64]))
    if not GPU:
        int8 = replace(encoder, settings=encoder.settings.model_copy(update={"precision": "int8"}))
        cosine = torch.cosine_similarity(ours, torch.from_numpy(int8.encode(segments[:64]))).min()
        contenders[f"product, int8 (cosine {cosine:.4f})"] = partial(int8.encode, segments)
    for name, ways in rivals.items():
        best = at_its_best(ways, texts)
        cosine = torch.cosine_similarity(ours, torch.as_tensor(best(texts[:64]))).min()
        assert cosine > (0.9 if "int8" in name else 0.999), (name, cosine)
        contenders[f"{name} (cosine {cosine:.4f})"] = partial(best, texts)
    race(contenders, options.repeats, tokens, "tokens", limit(backbone, hardware.bf16))

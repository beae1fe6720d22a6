import asyncio
import copy
import functools

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import WhisperForConditionalGeneration

from antiphon.audio.pcm import LISTEN_RATE, silence
from antiphon.inference.checkpoint import Checkpoint
from antiphon.inference.download import fetch_model
from antiphon.inference.weights import Weights
from antiphon.listen import whisper_batches
from antiphon.listen.mel import LogMel
from antiphon.listen.whisper import Whisper
from antiphon.listen.whisper_batches import TorchNetwork
from antiphon.listen.whisper_network import alignment_heads
from antiphon.listen.whisper_torch import TorchWhisper
from tests.inference.test_replay import GRAPH_DEVICE, WAITS_FOR_THE_HOST, graphs_everywhere
from tests.support import default_whisper, synthesise, words_of

NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_CUDA)])
QUESTION = "What is the weather like in London today?"
REQUEST = "Please send the new card there as soon as you can."


def checkpoint():
    return Checkpoint(fetch_model(default_whisper().name))


def new_whisper(device):
    whisper = copy.copy(default_whisper())
    whisper.network = TorchNetwork(checkpoint(), whisper.vocabulary, device)
    return whisper


@functools.cache
def whisper_on(device):
    return Whisper(default_whisper().name, device=device) if device == "cuda" else new_whisper(device)


def said(text):
    return synthesise(text, LISTEN_RATE)


@on_each_device
@torch.inference_mode()
def test_probabilities_and_attention_match_transformers(device):
    vocabulary, audio = default_whisper().vocabulary, said(QUESTION)
    tokens = torch.tensor([vocabulary.prompt + vocabulary.encode(f" {QUESTION}")])
    stock = WhisperForConditionalGeneration.from_pretrained(
        default_whisper().name, attn_implementation="eager"
    )
    stock.config.max_source_positions = 400  # an 8 s window
    stock.model.encoder.embed_positions = torch.nn.Embedding.from_pretrained(
        stock.model.encoder.embed_positions.weight[:400]
    )
    features = torch.tensor(LogMel(80)(audio, 800).T[None])
    output = stock(features, decoder_input_ids=tokens, output_attentions=True)
    expected = vocabulary.condense(
        output.logits.softmax(-1).numpy(), vocabulary.allowed, vocabulary.full_stops, np
    )
    looks = [output.cross_attentions[layer][:, head] for layer, head in alignment_heads(checkpoint())]

    dtype, tolerance = (torch.float16, 0.03) if device == "cuda" else (torch.float32, 1e-3)
    model = TorchWhisper(Weights(checkpoint(), device, dtype), vocabulary, rows=2)
    window = torch.tensor(np.pad(audio, (0, 8 * LISTEN_RATE - len(audio)))[None], device=device)
    row, tokens = torch.tensor([1], device=device), tokens.to(device)
    attention = model.attention(1 - row, window, tokens)
    first = model.begin(row, window, tokens[:, :-1])
    last = model.advance(torch.tensor([[1, 400, first.shape[1], tokens[0, -1]]], device=device), span=800)
    condensed = torch.cat([first, last], 1).cpu()
    np.testing.assert_allclose(condensed[..., 1:], expected[..., 1:], atol=tolerance)
    assert condensed[0, 3:-1, 0].tolist() == expected[0, 3:-1, 0].tolist() == tokens[0, 4:].tolist()
    np.testing.assert_allclose(attention.cpu(), torch.stack(looks, 1), atol=tolerance)


@on_each_device
async def test_calls_in_one_batch_get_the_words_of_the_onnx_path(device, lane):
    long = np.concatenate(
        [said(REQUEST), silence(LISTEN_RATE), said(QUESTION), said("Thank you for your help.")]
    )
    assert len(long) > 8 * LISTEN_RATE  # so its window is another than its neighbours'
    requests = [
        (said(QUESTION), {}),
        (long, {"guess": " Please send the new car"}),
        (said(REQUEST), {"before": " We have moved.", "guess": f" {REQUEST}" + " And more." * 30}),
    ]

    def transcribe_all(whisper):
        return asyncio.gather(*(whisper.transcribe(audio, lane, **hints) for audio, hints in requests))

    expected, together = await transcribe_all(default_whisper()), await transcribe_all(whisper_on(device))
    assert [words_of(each.text) for each in together] == [words_of(each.text) for each in expected]
    assert [each.finality for each in together] == pytest.approx(
        [each.finality for each in expected], abs=0.1
    )
    alone = await whisper_on(device).transcribe(said(QUESTION), lane)
    assert alone.text == together[0].text
    assert alone.finality == pytest.approx(together[0].finality, abs=0.02 if device == "cuda" else 1e-4)


@on_each_device
async def test_words_are_aligned_as_on_the_onnx_path(device, lane):
    def align_all(whisper):
        texts = (QUESTION, REQUEST, QUESTION)
        return asyncio.gather(
            *(whisper.align([f" {word}" for word in text.split()], said(text), lane) for text in texts)
        )

    for spans, expected in zip(
        await align_all(whisper_on(device)), await align_all(default_whisper()), strict=True
    ):
        assert len(spans) >= 8
        np.testing.assert_allclose(np.array(spans)[:, 0], np.array(expected)[:, 0], atol=0.11)


async def test_recorded_steps_serve_more_calls_than_there_are_rows(lane, monkeypatch):
    monkeypatch.setattr(whisper_batches, "_WINDOWS", {8 * LISTEN_RATE: 1})
    monkeypatch.setattr(whisper_batches, "_MOST_SEARCHES", 2)
    monkeypatch.setattr(whisper_batches, "_MOST_ALIGNMENTS", 1)
    with graphs_everywhere() as graphs:
        whisper = new_whisper(GRAPH_DEVICE.type)
        whisper.network.warm_up()
        recorded = len(graphs)
        texts = (REQUEST, "Thank you.", "Good morning.")
        abandoned, *tasks = (asyncio.create_task(whisper.transcribe(said(text), lane)) for text in texts)
        await asyncio.sleep(0)
        abandoned.cancel()  # in the middle of its first step
        assert [words_of(each.text) for each in await asyncio.gather(*tasks)] == list(
            map(words_of, texts[1:])
        )
        assert len(await whisper.align([" Good", " morning."], said("Good morning."), lane)) == 2
        assert len(graphs) == recorded


class OnOneDevice(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation.overloadpacket.__name__ not in WAITS_FOR_THE_HOST
        assert all(leaf.is_meta for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor))
        return operation(*args, **kwargs or {})


def test_no_step_needs_the_host():
    model = TorchWhisper(Weights(checkpoint(), "meta", torch.float16), default_whisper().vocabulary, rows=4)
    rows, tokens, state = (
        torch.zeros(shape, dtype=torch.int64, device="meta") for shape in (2, (2, 64), (2, 4))
    )
    audio = torch.zeros(2, 30 * LISTEN_RATE, device="meta")
    with OnOneDevice():
        results = [
            model.begin(rows, audio, tokens),
            model.advance(state, 1500),
            model.attention(rows, audio, tokens),
        ]
    assert [result.shape for result in results] == [(2, 64, 1507), (2, 1, 1507), (2, 8, 64, 1500)]
    assert {result.dtype for result in results} == {torch.float32}

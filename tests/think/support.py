import torch

DEFAULT = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEVICES = [device for device in ("cpu", "cuda") if getattr(torch, device).is_available()]
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}


def chat(*texts):
    roles = ["system", *["user", "assistant"] * len(texts)]
    return [{"role": role, "content": text} for role, text in zip(roles, ["Be brief.", *texts], strict=False)]


async def answer(chat, messages, lane):
    return "".join([text async for text in chat.reply(messages, lane)])


def logits_of(model, tokens):
    with torch.inference_mode():
        return model(torch.tensor([tokens])).logits[0].numpy()

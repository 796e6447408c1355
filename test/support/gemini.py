"""A scripted backend that speaks Gemini's API."""

import json

from support.backends import INPUT_TOKENS, OUTPUT_TOKENS, WORDS, event

HOST = "generativelanguage.googleapis.com"
JSON = {"Content-Type": "application/json; charset=UTF-8"}
USAGE = {
    "promptTokenCount": INPUT_TOKENS - 2,
    "toolUsePromptTokenCount": 2,
    "cachedContentTokenCount": 5,
    "candidatesTokenCount": OUTPUT_TOKENS - 3,
    "thoughtsTokenCount": 3,
    "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
}


def chunks(parts):
    """A stream's replies, one for each part. Their counts are running totals."""
    so_far = {"promptTokenCount": INPUT_TOKENS - 2, "candidatesTokenCount": 1}
    made = [
        {"candidates": [{"content": {"role": "model", "parts": [part]}}], "usageMetadata": so_far}
        for part in parts
    ]
    made[-1]["candidates"][0]["finishReason"] = "STOP"
    made[-1]["usageMetadata"] = USAGE
    return made


def stream(request, replies):
    """As events or as a JSON array, whichever was asked for."""
    if "alt=sse" in request.path:
        request.begin(200, {"Content-Type": "text/event-stream"})
        pieces = [event(one).replace("\n", "\r\n") for one in replies]
    else:
        request.begin(200, JSON)
        texts = [json.dumps(one, indent=2) for one in replies]
        pieces = ["[" + texts[0], *(",\r\n" + text for text in texts[1:]), "\n]"]
    for piece in (*pieces, ""):
        request.chunk(piece)


def answer(request):
    request.read_body()
    reply(request, [{"text": word} for word in WORDS])


def reply(request, parts):
    """To a request whose body has been read."""
    action = request.path.partition("?")[0].partition(":")[2]
    if action == "streamGenerateContent":
        return stream(request, chunks(parts))
    whole = chunks(parts)[-1]
    whole["candidates"][0]["content"]["parts"] = list(parts)
    replies = {
        "generateContent": whole,
        "countTokens": {"totalTokens": INPUT_TOKENS},
        "batchEmbedContents": {"embeddings": [{"values": [0.25] * 3072}]},
        "": {"models": [{"name": "models/gemini-pro"}, {"name": "models/secret"}]},
    }
    request.reply(json.dumps(replies[action]), 200, JSON)

"""A model made of word counts, which writes cases, answers them for LightRAG, and grades."""

import json
import re

from . import lightrag


def _stems(text):
    return {word[:6] for word in re.findall(r"\w{4,}", text.lower())}


def _sentences(text):
    body = " ".join(line for line in text.splitlines() if not line.startswith("#"))
    return re.split(r"(?<=[^\d]\.) ", body.strip())


def _share(part, whole):
    return len(_stems(part) & _stems(whole)) / max(len(_stems(part)), 1)


def _subject(question):
    return question.removeprefix("Was gilt für ")


def _case(text, already_asked=(), **_):
    """Ask for the last words of the next sentence, by the nouns before them."""
    sentences = _sentences(text)[len(already_asked) :]
    if not sentences:
        return {"passage": "", "answer": "", "question": ""}
    words = sentences[0].rstrip(".").split()
    nouns = re.findall(r"\b[A-ZÄÖÜ]\w{5,}", " ".join(words[:-2]))[:2]
    question = f"Was gilt für {' und '.join(nouns)}?" if nouns else ""
    return {"passage": sentences[0], "answer": " ".join(words[-2:]), "question": question}


def judge(schema, data):
    """An answer for `StandInJudge`. Like a real judge, it is sometimes too lenient."""
    if schema == "GeneratedCase":
        return _case(**data)
    if schema == "Relevance":
        part, whole = _subject(data["question"]), data["text"]
    elif schema == "AnswerJudged":
        part, whole = data["expected_answer"][0], data["answer"]
    else:
        part, whole = data["answer"], " ".join(data["retrieved_text"])
    share = _share(part, whole)
    return {"reason": f"{share:.0%} der Wörter kommen vor."} | {
        "Relevance": {"grade": 2 * (share == 1)},
        "AnswerJudged": {"agrees": share >= 0.3},
        "Grounded": {"verdict": "supported" if share == 1 else "unsupported"},
    }[schema]


async def reader(seen):
    """LightRAG's model, whose answer is the retrieved sentence that is most like the question.

    If it is told a number of words, it stops there.
    """
    reply = await lightrag.model(seen)
    messages = seen.json.get("messages", [])
    lines = messages[0]["content"].splitlines() if messages else []
    chunks = [json.loads(line)["content"] for line in lines if line.startswith('{"reference_id"')]
    if chunks:
        subject = _subject(messages[-1]["content"])
        sentences = [each for chunk in chunks for each in _sentences(chunk)]
        best = max(sentences, key=lambda each: _share(subject, each))
        limit = re.search(r"höchstens (\d+) Wörtern", messages[0]["content"])
        words = best.split()[: int(limit[1]) if limit else None]
        reply["choices"][0]["message"]["content"] = " ".join(words)
    return reply

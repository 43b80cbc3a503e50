"""Plays a live search engine, and eight ways to rewrite a query for it."""

import random
import re
from collections import Counter
from math import log

import bm25s
from approximate import Query, Texts
from bm25s import stopwords
from sentence_transformers import SentenceTransformer
from Stemmer import Stemmer

STOP_WORDS = {
    "english": {*stopwords.STOPWORDS_EN_PLUS},
    "german": {*stopwords.STOPWORDS_GERMAN},
    "russian": {*stopwords.STOPWORDS_RUSSIAN},
}
PADDING = {
    "english": "research paper overview experimental results",
    "german": "Artikel Überblick Geschichte Fakten Erklärung",
    "russian": "статья обзор история факты объяснение",
}
DEPTH, FUSION = (
    100,
    60,
)  # reciprocal rank fusion over so many pages of each ranking, with its usual constant


class Keywords:
    """BM25 over stems, without stop words."""

    def __init__(self, texts: Texts, language: str) -> None:
        self._numbers, self._stop, self._stemmer = (
            list(texts),
            STOP_WORDS[language],
            Stemmer(language),
        )
        pages = [self._stems(" ".join(text)) for text in texts.values()]
        self._pages_with = Counter(stem for page in pages for stem in set(page))
        self._index = bm25s.BM25()
        self._index.index(pages, show_progress=False)

    def words(self, text: str) -> list[str]:
        return [word for word in re.findall(r"\w+", text.lower()) if word not in self._stop]

    def _stems(self, text: str) -> list[str]:
        return list(self._stemmer.stemWords(self.words(text)))

    def rarity(self, word: str) -> float:
        pages = self._pages_with[self._stemmer.stemWord(word)]
        return log(len(self._numbers) / pages) if pages else 0

    def rank(self, query: str) -> list[int]:
        scores = self._index.get_scores(stems) if (stems := self._stems(query)) else ()
        return [
            number
            for _, number in sorted((-s, self._numbers[i]) for i, s in enumerate(scores) if s > 0)
        ]


class Engine:
    """MiniLM embeddings fused with BM25."""

    def __init__(self, texts: Texts, language: str) -> None:
        self._texts, self._numbers, self._language = texts, list(texts), language
        self._keywords = Keywords(texts, language)
        model = (
            "all-MiniLM-L6-v2" if language == "english" else "paraphrase-multilingual-MiniLM-L12-v2"
        )
        self._model = SentenceTransformer(f"sentence-transformers/{model}", device="cpu")
        self._vectors = self._model.encode(
            [" ".join(text) for text in texts.values()], normalize_embeddings=True
        )

    def rank(self, query: str) -> list[int]:
        by_meaning = [
            self._numbers[i]
            for i in (-self._vectors @ self._model.encode(query)).argsort(stable=True)
        ]
        fused: dict[int, float] = {}
        for ranking in (self._keywords.rank(query), by_meaning):
            for place, number in enumerate(ranking[:DEPTH], 1):
                fused[number] = fused.get(number, 0) + 1 / (FUSION + place)
        return sorted(fused, key=lambda number: -fused[number])

    def versions(self, query: str, relevant: list[int]) -> Query:
        words, rarity = self._keywords.words(query), self._keywords.rarity
        best = Counter(
            self._keywords.words(" ".join(" ".join(self._texts[n]) for n in self.rank(query)[:3]))
        )
        rewrites = {
            "original": [query],
            "keywords": words,
            "first3": words[:3],
            "first5": words[:5],
            "last4": words[-4:],
            "rare4": sorted(dict.fromkeys(words), key=rarity, reverse=True)[:4],
            "half": random.Random(query).sample(words, (len(words) + 1) // 2),
            "padded": [query, PADDING[self._language]],
            "expanded": [
                query,
                *sorted(best, key=lambda word: best[word] * rarity(word), reverse=True)[:6],
            ],
        }
        texts = {name: " ".join(parts) or query for name, parts in rewrites.items()}
        versions = {
            name: {"query": text, "ranking": self.rank(text)} for name, text in texts.items()
        }
        return {"relevant": relevant, "versions": versions}

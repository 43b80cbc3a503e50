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
MODELS = {
    "english": "all-MiniLM-L6-v2",
    "german": "paraphrase-multilingual-MiniLM-L12-v2",
    "russian": "paraphrase-multilingual-MiniLM-L12-v2",
}
# Reciprocal rank fusion takes so many pages of each ranking, and has its usual constant.
DEPTH = 100
FUSION = 60


class Keywords:
    """BM25 over stems, without stop words."""

    def __init__(self, texts: Texts, language: str) -> None:
        self._numbers = list(texts)
        self._stop = STOP_WORDS[language]
        self._stemmer = Stemmer(language)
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
        stems = self._stems(query)
        if not stems:
            return []
        scores = dict(zip(self._numbers, self._index.get_scores(stems), strict=True))
        matching = [number for number, score in scores.items() if score > 0]
        return sorted(matching, key=lambda number: (-scores[number], number))


class Engine:
    """MiniLM embeddings fused with BM25."""

    def __init__(self, texts: Texts, language: str) -> None:
        self._texts, self._numbers, self._language = texts, list(texts), language
        self._keywords = Keywords(texts, language)
        self._model = SentenceTransformer(f"sentence-transformers/{MODELS[language]}", device="cpu")
        self._vectors = self._model.encode(
            [" ".join(text) for text in texts.values()], normalize_embeddings=True
        )

    def rank(self, query: str) -> list[int]:
        similarities = self._vectors @ self._model.encode(query)
        by_meaning = [self._numbers[index] for index in (-similarities).argsort(stable=True)]
        fused: dict[int, float] = {}
        for ranking in (self._keywords.rank(query), by_meaning):
            for place, number in enumerate(ranking[:DEPTH], 1):
                fused[number] = fused.get(number, 0) + 1 / (FUSION + place)
        return sorted(fused, key=lambda number: -fused[number])

    def versions(self, query: str, relevant: list[int]) -> Query:
        words, rarity = self._keywords.words(query), self._keywords.rarity
        best_pages = [" ".join(self._texts[number]) for number in self.rank(query)[:3]]
        counts = Counter(self._keywords.words(" ".join(best_pages)))
        telling = sorted(counts, key=lambda word: counts[word] * rarity(word), reverse=True)
        rewrites = {
            "original": [query],
            "keywords": words,
            "first3": words[:3],
            "first5": words[:5],
            "last4": words[-4:],
            "rare4": sorted(dict.fromkeys(words), key=rarity, reverse=True)[:4],
            "half": random.Random(query).sample(words, (len(words) + 1) // 2),
            "padded": [query, PADDING[self._language]],
            "expanded": [query, *telling[:6]],
        }
        texts = {name: " ".join(parts) or query for name, parts in rewrites.items()}
        versions = {
            name: {"query": text, "ranking": self.rank(text)} for name, text in texts.items()
        }
        return {"relevant": relevant, "versions": versions}

"""An agent with a memory: it notes each of its arguments, and looks at its notes in between."""

import json
import os
import sys

import chromadb

settings = chromadb.Settings(anonymized_telemetry=False)
client = chromadb.HttpClient(os.environ["RAGSNAP_MEMORY_URL"], settings=settings)
# Chroma's default embedding function would download a model.
notes = client.get_or_create_collection("notes", embedding_function=None)


def look():
    found = notes.query(query_embeddings=[[0.0, 1.0]], n_results=5)
    return {"count": notes.count(), "notes": found["documents"][0]}


seen, ids = [look()], []
for number, text in enumerate(sys.argv[1:]):
    ids.append(str(number))
    notes.upsert(ids[-1], embeddings=[[float(number), 1.0]], documents=text)
    seen.append(look())
notes.delete(ids)
print(json.dumps([*seen, look()]))

"""Uses one vendor's SDK as a pipeline would, and prints what it saw.

Every address is a loopback one, every key a dummy, and no client looks for credentials or versions.
"""

import json
import os
import sys

vendor, address, topic = sys.argv[1:]
assert address.split("//")[1].startswith("127.0.0.1:")
KEY = os.environ["DUMMY"]


def from_proxy(variable):
    """Without this variable, the SDK would turn to its vendor."""
    assert os.environ[variable].startswith("http://127.0.0.1:")


def with_google(client, embedder, texts):
    ask = {"model": "gemini-2.5-flash", "contents": topic}
    return {
        "samples": [client.models.generate_content(**ask).text for _ in range(2)],
        "stream": [chunk.text for chunk in client.models.generate_content_stream(**ask)],
        "tokens": [client.models.count_tokens(**ask).total_tokens for _ in range(2)],
        "vectors": [
            each.values
            for each in client.models.embed_content(model=embedder, contents=texts).embeddings
        ],
    }


def gemini(texts):
    from google import genai

    from_proxy("GOOGLE_GEMINI_BASE_URL")
    return with_google(genai.Client(vertexai=False, api_key=KEY), "gemini-embedding-001", texts)


def vertex(texts):
    from google import genai
    from google.oauth2.credentials import Credentials

    client = genai.Client(
        vertexai=True,
        project="p",
        location="europe-west4",
        credentials=Credentials(KEY),
        http_options={"base_url": address},
    )
    return with_google(client, "text-embedding-005", texts)


def bedrock(texts):
    import boto3

    client = boto3.client(
        "bedrock-runtime",
        region_name="eu-central-1",
        endpoint_url=address,
        aws_access_key_id="dummy",
        aws_secret_access_key=KEY,
        aws_session_token=f"session-{KEY}",
    )
    messages = [{"role": "user", "content": [{"text": topic}]}]
    ask = {"modelId": "amazon.nova-micro-v1:0", "messages": messages}

    def embed(text):
        body = json.dumps({"inputText": text})
        reply = client.invoke_model(modelId="amazon.titan-embed-text-v2:0", body=body)
        return json.load(reply["body"])["embedding"]

    replies = [client.converse(**ask) for _ in range(2)]
    events = client.converse_stream(**ask)["stream"]
    deltas = [each["contentBlockDelta"] for each in events if "contentBlockDelta" in each]
    return {
        "samples": [each["output"]["message"]["content"][0]["text"] for each in replies],
        "stream": [each["delta"]["text"] for each in deltas],
        "vectors": [embed(text) for text in texts],
    }


def cohere(texts):
    import cohere

    from_proxy("CO_API_URL")
    client = cohere.ClientV2(api_key=KEY)
    ask = {"model": "command-a", "messages": [{"role": "user", "content": topic}]}
    samples = [client.chat(**ask).message.content[0].text for _ in range(2)]
    deltas = [each.delta for each in client.chat_stream(**ask) if each.type == "content-delta"]
    embedded = client.embed(
        model="embed-v4.0", texts=texts, input_type="search_document", embedding_types=["float"]
    )
    ranked = client.rerank(model="rerank-v3.5", query=topic, documents=sorted(texts))
    return {
        "samples": samples,
        "stream": [each.message.content.text for each in deltas],
        "vectors": embedded.embeddings.float_,
        "ranks": [each.index for each in ranked.results],
    }


def qdrant(_):
    from qdrant_client import QdrantClient, models

    client = QdrantClient(url=address, api_key=KEY, check_compatibility=False)

    def found():
        return [each.id for each in client.query_points(topic, query=[1.0]).points]

    first, second = (models.PointStruct(id=number, vector=[1.0]) for number in (1, 2))
    seen = [found(), found()]
    client.upsert(topic, [first])
    seen.append(found())
    client.batch_update_points(topic, [models.UpsertOperation(upsert={"points": [second]})])
    seen.append(found())
    client.delete(topic, [1])
    return [*seen, found()]


try:
    result = globals()[vendor](os.environ["TEXTS"].split())
except Exception as error:
    result = str(error)
print(json.dumps(result))

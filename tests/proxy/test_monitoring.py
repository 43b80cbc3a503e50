from prometheus_client.parser import text_string_to_metric_families


def test_prometheus_reads_counts_and_latencies(rig):
    for _ in range(3):
        rig.get("/api/x")
    assert rig.get("/_ragsnap/metrics").status_code == 401
    text = rig.get("/_ragsnap/metrics", headers={"Authorization": f"Bearer {rig.proxy.token}"}).text
    duration, requests = sorted(text_string_to_metric_families(text), key=lambda each: each.name)
    assert {sample.labels["outcome"]: sample.value for sample in requests.samples} == {
        "hit": 2,
        "recorded": 1,
    }
    totals = [sample for sample in duration.samples if sample.labels.get("le") == "+Inf"]
    assert {sample.labels["outcome"]: sample.value for sample in totals} == {
        "hit": 2,
        "recorded": 1,
    }

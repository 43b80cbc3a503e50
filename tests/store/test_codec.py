from ragsnap.store.codec import load_upstream


def test_an_upstreams_rules_are_parsed_once_however_many_versions_have_their_own():
    first, again = ([load_upstream(f"v{n}", None, "{}") for n in range(600)] for _ in range(2))
    assert all(one is other for one, other in zip(first, again, strict=True))

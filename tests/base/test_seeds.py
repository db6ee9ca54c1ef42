import numpy as np

from pettk.base.seeds import secure_generator


def test_every_bit_that_the_system_gives_is_in_the_ciphers_key(monkeypatch):
    given = bytes(range(1, 33))
    monkeypatch.setattr("secrets.randbits", lambda bits: int.from_bytes(given[: bits // 8], "little"))
    state = secure_generator().bit_generator.state["state"]
    assert (np.asarray(state["keysetup"], "<u4").tobytes(), state["rounds"]) == (given, 20)

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentstate import InputError
from agentstate.base.times import parse_iso, parse_ttl


@pytest.mark.parametrize(
    ("ttl", "seconds"),
    [("30s", 30), ("15m", 900), ("2h", 7200), ("1d", 86400), ("90", 90), (600, 600), (0.5, 0.5),
     (" 1.5H ", 5400), ("Never", None)],
)  # fmt: skip
def test_ttls_are_read(ttl, seconds):
    assert parse_ttl(ttl) == seconds


@pytest.mark.parametrize(
    "ttl", ["", "0", "-5", "soon", "1w", "m", "nan", "inf", "1e3", "²", "9" * 400, True]
)
def test_a_bad_ttl_is_refused(ttl):
    with pytest.raises(InputError, match="unknown TTL"):
        parse_ttl(ttl)


@given(st.datetimes(datetime(1970, 1, 1), datetime(2500, 1, 1), timezones=st.just(UTC)))
def test_iso_times_are_read_as_datetime_reads_them(moment):
    for stamp in (moment.isoformat(), moment.isoformat().replace("+00:00", "Z")):
        assert parse_iso(stamp) == pytest.approx(moment.timestamp(), abs=1e-5)

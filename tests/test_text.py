import pytest

from gengap import InputError
from gengap.text import decode, numbers_apart


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["", "é", "café", "#S.é\r\n", "Größe – 5 €", "1,2\n" * 5000 + "3,café"], ids=len)
def test_text_comes_back_however_short_and_however_saved(text, encoding):
    assert decode(text.encode(encoding), "It") == text


@pytest.mark.parametrize("text", ["S·G\nG██\nGS█\n", "■GS\nS■S\n", "γάτα\t155\nñ\t56", "🧱S🏁", "猫,1\n犬,2"])
def test_utf_8_is_read_as_such_however_little_it_looks_like_prose(text):
    for first in ["", "\n", "\x1b", "\xa0", "\u200b", "×", "█", "É"]:
        assert decode((first + text).encode(), "It") == first + text


def test_bytes_that_are_no_text_are_refused():
    with pytest.raises(InputError, match=r"map\.txt is not text.* save it as UTF-8"):
        decode(b"\x81\x8d\xff", "map.txt")


def test_two_values_that_round_alike_get_the_decimals_that_tell_them_apart():
    assert numbers_apart(0.9601, 0.9598) == ("0.9601", "0.9598")
    assert numbers_apart(120.31, 120.12) == ("120.3", "120.1")
    assert numbers_apart(0.96, 0.5) == ("0.960", "0.500")
    assert numbers_apart(0.96, 0.96) == ("0.960", "0.960")

import pytest

from gengap.text import decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("text", ["é", "café", "#S.é\r\n", "Größe – 5 €", "1,2\n" * 5000 + "3,café"], ids=len)
def test_text_comes_back_however_short_and_however_saved(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_a_byte_of_another_encoding_leaves_the_rest_alone():
    assert decode("Größe\n".encode("cp1252") + "café".encode()) == "Größe\ncafé"

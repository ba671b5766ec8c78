import pytest

from adapters.sources.contract_file import load_contract
from reactor import BadInput, Contract


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_is_read_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "c.json").write_text('{\r\n"keys": ["año"]}\r\n', encoding=encoding)
    assert load_contract(tmp_path / "c.json") == Contract(keys=["año"])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{\n"keys": [,]}', "c.json:2: not valid JSON"),
        (b'{"path": ["a"]}', "did you mean 'paths'"),
        (b'{"keys": "a"}', r"\$.keys"),
        (b'{"keys": ["a"], "keys": ["b"]}', "given twice"),
        (b'{"values": {"a": NaN}}', "NaN is not"),
        (b'{"keys": ["a\xf1o"]}', "not UTF-8"),
        (b"[]", "Expected `object`"),
    ],
)
def test_a_bad_one_names_the_cause(tmp_path, data, cause):
    (tmp_path / "c.json").write_bytes(data)
    with pytest.raises(BadInput, match=cause):
        load_contract(tmp_path / "c.json")

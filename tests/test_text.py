import pytest

from symtorch.text import MAX_YAML_BYTES, parse_yaml, read_yaml, suggest

LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1},' * 9}]\n" for i in range(1, 12))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}]\n" for i in range(1, 50))


def test_numbers_read_as_people_write_them():
    assert parse_yaml("[1e-3, 50_000, 5E4, 2027-01-02, 1e3x]", "it") == [
        1e-3,
        50000,
        5e4,
        "2027-01-02",
        "1e3x",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\nb: 2\na: 3", "line 3, 'a: 3': the key 'a' appears twice"),
        ("a: {size:5}", "put a space after the colon in 'size:5'"),
        ("My config\na: 1", "line 2.*title"),
        ("a:\n  b: 1\n\tc: 2", "line 3.*tabs"),
        ("[" * 100_000, "nesting"),
        ("[" * 40 + "]" * 40, "limit"),
        (LAUGHS, "limit"),
        (CHAIN, "limit"),
        ("&a [*a]", "limit"),
        ("!!python/object/apply:print [1]", "constructor"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_bad_yaml_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_yaml(text, "it")


def test_a_file_indented_with_tabs_alone_reads_as_one_with_spaces():
    assert parse_yaml("a:\n\t- b: 1\n\t  c:\n\t\td: 2", "it") == {"a": [{"b": 1, "c": {"d": 2}}]}


def test_a_key_may_hold_a_colon():
    assert parse_yaml("{robot:hip: 1, 'a:b': }", "it") == {"robot:hip": 1, "a:b": None}


def test_a_list_of_names_that_is_cut_says_so():
    assert suggest("x", range(60)).endswith("48, 49, and 10 more")


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "old.yaml").write_bytes(b"a: \xe9")
    with pytest.raises(ValueError, match="UTF-8"):
        read_yaml(tmp_path / "old.yaml")


def test_an_oversized_file_is_refused(tmp_path):
    (tmp_path / "big.yaml").write_bytes(b"#" * (MAX_YAML_BYTES + 1))
    with pytest.raises(ValueError, match="larger than the limit"):
        read_yaml(tmp_path / "big.yaml")

import random

from adapters.hosts.lines import GrowingFile


def test_lines_of_any_length_come_whole_and_once_however_the_file_grows(tmp_path):
    chance, file = random.Random(1), tmp_path / "chat.jsonl"
    sizes = [2**17 - 10, 0, *(chance.choice([5, 3000, 2**17, 400_000]) for _ in range(20))]
    lines = [b'{"a": "%b"}\n' % (b"x" * size) for size in sizes]
    text, growing, found = b"".join(lines), GrowingFile(file), []
    for end in [*sorted(chance.sample(range(1, len(text)), 8)), len(text)]:
        with file.open("ab") as stream:
            stream.write(text[stream.tell() : end])
        found += growing.new_lines()
    assert found == list(enumerate(lines, 1))

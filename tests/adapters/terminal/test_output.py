import io
from types import SimpleNamespace

from adapters.terminal import output


class ShortWrites(io.BytesIO):
    def write(self, data):
        return super().write(data[:7])


def test_a_pipe_that_takes_part_of_a_write_gets_all_of_the_output():
    pipe = ShortWrites()
    output._write(SimpleNamespace(buffer=pipe), b"0123456789" * 5, b"end")
    assert pipe.getvalue() == b"0123456789" * 5 + b"end"

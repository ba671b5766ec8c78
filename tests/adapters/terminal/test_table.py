from rich.cells import cell_len

from adapters.terminal import table


def test_a_table_fits_the_terminal_and_keeps_ids_whole(monkeypatch, capsys):
    monkeypatch.setattr(table, "width", lambda: 40)
    table.print_table(["ID", "TEXT"], [["a" * 25, "漢字\n" * 50]], whole=["ID"])
    _, row = capsys.readouterr().out.splitlines()
    assert row.startswith("a" * 25 + "  漢字 漢字")
    assert (cell_len(row), row[-1]) == (40, "…")

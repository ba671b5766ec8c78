"""Prints a figure beside its target, and remembers the targets that were missed."""

missed: list[str] = []


def show(what: str, measured: str, target: str = "", holds: bool = True) -> None:
    verdict = f"[{'ok' if holds else 'MISSED'}: {target}]" if target else ""
    print(f"{what:<40} {measured:<52} {verdict}".rstrip(), flush=True)
    if not holds:
        missed.append(what)

"""A tracker's issues as JSON: `gh issue list --json`, GitHub's API, and Beads' export."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from adapters.sources.backlog.checklist import lines_of, read_details
from reactor.backlog.tasks import Backlog, Named, Task

_GAP = re.compile(r"[\s,\[\]\ufeff]*")
_EXPORT = "gh issue list --json number,title,body,state"
_DONE = ("closed", "done", "merged")
_PUT_OFF = ("deferred", "tombstone", "pinned")
_NO_WORK = ("message", "molecule", "gate", "agent", "role", "convoy", "event", "merge-request")
_WAITS = ("blocks", "waits-for")
_MORE_TEXT = {"design": "Design", "notes": "Notes"}
_BULLET = re.compile(r"(?m)^([ \t]*)(?:[-*+•]|\d+[.)])[ \t]+(?!\[[ xX]?\])")
_USUAL_PRIORITY = 2


def read_issues(name: str, text: str) -> Backlog:
    backlog, lines = Backlog(name, []), dict[str, int]()
    children, epics = defaultdict[str, list[Task]](list), set[str]()
    for line, issue in _issues(backlog, text):
        if issue.get("_type", "issue") != "issue" or "pull_request" in issue:
            continue
        task = _task(backlog, line, issue)
        if task.number in lines:
            first = lines[task.number]
            raise backlog.fault(line, f"{task.number} is on line {first} too. Keep one of the two.")
        lines[task.number] = line
        backlog.tasks.append(task)
        for kind, other in _links(issue):
            if kind in _WAITS:
                task.after.append(Named(other, line))
            elif kind == "parent-child":
                children[other].append(task)
        if issue.get("status") == "blocked" and not task.after:
            task.put_off = "it is marked as blocked"
        if issue.get("issue_type") == "epic":
            epics.add(task.number)
    _join_families(backlog, children, epics)
    for task in backlog.tasks:
        absent = [cause for cause in task.after if cause.name not in lines]
        task.after = [cause for cause in task.after if cause.name in lines]
        backlog.warnings += [
            f"{name}:{line}: {task.number} waits for {other}, which is not listed, and so is taken "
            "to be closed."
            for other, line in absent * task.is_wanted
        ]
    return backlog


def _issues(backlog: Backlog, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """With its line, each object of an array, of several arrays, or of JSON Lines."""
    decoder, at, line, counted = json.JSONDecoder(), 0, 1, 0
    while (gap := _GAP.match(text, at)) and gap.end() < len(text):
        line, counted = line + text.count("\n", counted, gap.end()), gap.end()
        try:
            value, at = decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError) as error:
            problem = f"not valid JSON ({getattr(error, 'msg', 'too large')}). Export it again."
            raise backlog.fault(getattr(error, "lineno", line), problem) from None
        is_wrapper = isinstance(value, dict) and "title" not in value
        held = (value.get("issues") or value.get("items")) if is_wrapper else None
        for issue in held if isinstance(held, list) else [value]:
            if not isinstance(issue, dict):
                raise backlog.fault(line, f"this is no issue. Export them with `{_EXPORT}`.")
            yield line, issue
    if text.lstrip().startswith("[") and not text.rstrip().endswith("]"):
        raise backlog.fault(line, "the list is cut short after this issue. Export it again.")


def _task(backlog: Backlog, line: int, issue: dict[str, Any]) -> Task:
    def words(*keys: str) -> str:
        value = next((issue[key] for key in keys if issue.get(key) is not None), "")
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        if not isinstance(value, str | int):
            raise backlog.fault(line, f"`{keys[0]}` is not text. Export the issues again.")
        return str(value).replace("\r\n", "\n").encode(errors="replace").decode().strip()

    number, title = words("number", "id"), " ".join(words("title").split())
    if not (number and title):
        lacks = "number" if title else "title"
        raise backlog.fault(line, f"an issue has no `{lacks}`. Export them with `{_EXPORT}`.")
    if "number" in issue and "body" not in issue and not backlog.warnings:
        backlog.warnings.append(f"The issues have only titles. For their text, use `{_EXPORT}`.")
    status = words("state", "status").lower()
    task = Task(number[:100], title, line, identity=number, is_done=status in _DONE)
    if status in _PUT_OFF:
        task.put_off = f"it is marked as {status}"
    elif (kind := words("issue_type")) in _NO_WORK:
        task.put_off = f"it is a {kind}, and no task"
    if level := re.fullmatch(r"[Pp]?([0-9])(?:\.0)?", str(issue.get("priority"))):
        task.priority = _USUAL_PRIORITY - int(level[1])
    parts = [words("body", "description")]
    parts += [f"{label}: {more}" for key, label in _MORE_TEXT.items() if (more := words(key))]
    parts.append(_as_checklist(words("acceptance_criteria")))
    found = (each._replace(number=line) for part in parts for each in lines_of(f"{part}\n"))
    read_details(task, found)
    return task


def _as_checklist(criteria: str) -> str:
    """Beads keeps them as free text: a list, with or without boxes, or one on each line."""
    boxed = _BULLET.sub(r"\1- [ ] ", criteria)
    if any(line.box for line in lines_of(boxed)):
        return boxed
    return "\n".join(f"- [ ] {line}" for line in criteria.splitlines() if line.strip())


def _links(issue: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The kind of each link, and the issue that it leads to."""
    for key in ("dependencies", "blockedBy"):
        links = issue.get(key)
        links = links.get("nodes") if isinstance(links, dict) else links
        for link in links if isinstance(links, list) else ():
            link = link if isinstance(link, dict) else {"id": link}
            other = link.get("depends_on_id") or link.get("number") or link.get("id")
            if str(link.get("state") or link.get("status")).lower() not in _DONE:
                yield str(link.get("type") or link.get("dependency_type") or "blocks"), str(other)


def _join_families(backlog: Backlog, children: dict[str, list[Task]], epics: set[str]) -> None:
    """A parent is finished after its children, and they wait for whatever it waits for.

    An epic is nothing but its children, so it is no task itself.
    """
    by_number = {task.number: task for task in backlog.tasks}
    own = {number: list(task.after) for number, task in by_number.items()}
    below: dict[str, list[Task]] = {}
    for number in children.keys() & by_number.keys():
        found, ahead = dict[str, Task](), list(children[number])
        while ahead:
            if (child := ahead.pop()).number not in found and child.number != number:
                found[child.number] = child
                ahead += children.get(child.number, ())
        below[number] = list(found.values())
    groups = epics & below.keys()
    for number in sorted(below):
        parent, family = by_number[number], {child.number for child in below[number]}
        for child in below[number]:
            child.after += [cause for cause in own[number] if cause.name not in family]
            child.put_off = child.put_off or (parent.put_off and f"its parent {number} is put off")
        parent.after += [Named(child.number, parent.line) for child in below[number]]
    backlog.tasks = [task for task in backlog.tasks if task.number not in groups]
    for task in backlog.tasks:
        causes = {}
        for name, line in task.after:
            is_kin = task.number in (child.number for child in below.get(name, ()))
            for each in [c.number for c in below[name]] if name in groups else [name]:
                if each not in groups and not is_kin:
                    causes[each] = Named(each, line)
        task.after = list(causes.values())

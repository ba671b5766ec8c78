from datetime import UTC, datetime

import pytest

from omega.memory.episode import Episode
from omega.memory.plan import omega_reason
from omega.memory.recall import Recall, cues
from omega.memory.rules import RULE_FOR_ERROR, Experience

ALIKE = {
    "Fix the failing parser tests": "the parser test is failing again",
    "Revisa la configuración del servidor": "revisar configuracion de servidores",
    "Исправь ошибку в парсере конфигурации": "исправить ошибки парсера",
    "修复配置文件解析错误": "请修复配置文件",
    "設定ファイルを更新してください": "設定ファイルの更新",
    "แก้ไขไฟล์การตั้งค่า": "ช่วยแก้ไขไฟล์",
    "सर्वर की रिपोर्ट भेजिए": "सर्वर रिपोर्ट",
    "أصلح ملف الإعدادات": "ملف الإعدادات",
}


def episode(name, task, error="check_failed", ending="unmended"):
    return Episode(str(name), "coder", datetime(2026, 3, 1, tzinfo=UTC), task, error, "", ending)


def holding(tasks, **options):
    recall = Recall(**options)
    for number, task in enumerate(tasks):
        recall.add(episode(number, task))
    return recall


@pytest.mark.parametrize(("task", "query"), ALIKE.items())
def test_it_recalls_in_any_script_and_only_for_that_agent(task, query):
    recall = holding(ALIKE)
    assert [found.episode.task for found in recall.search("coder", cues(query))] == [task]
    assert recall.search("tester", cues(query)) == []


def test_near_duplicates_merge_and_leave_room_for_the_rest():
    nightly = [f"Export nightly sales report number {n} as CSV" for n in range(500)]
    recall = holding([*nightly, f"{nightly[0]} today", "Email the sales report"])
    found = recall.search("coder", cues("export the sales report"), but="7")
    assert sorted(each.times for each in found) == [1, 500]


def test_news_of_an_episode_replaces_it():
    recall = holding(["Fix the parser"])
    recall.add(episode(0, "Fix the parser", ending="mended"))
    (found,) = recall.search("coder", cues("parser"))
    assert (found.times, found.episode.ending) == (1, "mended")


def test_the_oldest_leave_at_its_capacity():
    recall = holding(["Rotate the keys", *["Fix the parser"] * 500], capacity=100)
    assert 100 <= len(recall) <= 110
    assert recall.search("coder", cues("Rotate the keys")) == []


@pytest.mark.parametrize("budget", [150, 600, 2000])
def test_a_plan_keeps_to_its_budget_and_names_only_what_it_states(budget):
    experience = Experience()
    for error in RULE_FOR_ERROR:
        experience.fail(error, None, [])
    recalled = holding(["Fix the parser " * 15]).search("coder", cues("parser"))
    plan = omega_reason(["echo"] * 2, 12, experience.rules(), recalled, budget)
    assert 0 < sum(map(len, plan.steps + plan.recalled)) <= budget
    assert plan.constraints == [step.split(":")[0] for step in plan.steps[: len(plan.constraints)]]
    assert "parser" not in "".join(plan.steps)


def test_with_nothing_to_say_there_is_no_plan():
    assert omega_reason([], 0, [], []) is None

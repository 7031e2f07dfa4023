"""Dropping a project's files on the window, and asking the adviser for a stack."""

from gpu_checkup.diagnose.report import diagnose
from tests.support.machines import healthy

OLD_TORCH = "--extra-index-url https://download.pytorch.org/whl/cu118\ntorch==2.1.2+cu118\n"


def on_a_machine(user):
    user.window.controller.show_bundle(diagnose(healthy()), "theirs.zip")
    return user.window.pages["environments"]


def test_dropped_file_is_judged_for_the_machine_in_view_and_for_a_described_one(user, tmp_path, qtbot):
    page, file = on_a_machine(user).preflight, tmp_path / "gpu.txt"
    file.write_text(OLD_TORCH)
    user.drop(file)
    user.wait()
    assert page.report.verdict == "ready"
    page.start_describing()
    qtbot.keyClicks(page.gpu, "RTX 5070\r")
    user.wait()
    assert page.report.verdict == "broken"
    assert f"{file}:2" in user.screen_text()
    assert "+ torch==2.7.1+cu128" in user.screen_text()


def test_project_folder_is_read_again_after_a_malformed_line_is_mended(user, tmp_path):
    page, file = on_a_machine(user).preflight, tmp_path / "project" / "requirements.txt"
    file.parent.mkdir()
    file.write_text("numpy\ntorch = 2.8\n")
    user.drop(file.parent)
    user.wait()
    assert "line 2" in user.screen_text()
    file.write_text("torch==2.8.0\n")
    user.click("Read again")
    user.wait()
    assert page.report.verdict == "ready"


def test_adviser_solves_several_packages_together(user, qtbot):
    environments = on_a_machine(user)
    user.page("environments")
    environments.tabs.setCurrentWidget(environments.adviser)
    user.wait()
    adviser = environments.adviser
    adviser.package.setCurrentIndex(adviser.package.findData("xformers"))
    qtbot.keyClicks(adviser.others, "torch==2.8.0\r")
    user.wait()
    assert "xformers==0.0.32.post2" in user.screen_text()


def test_page_says_what_was_not_looked_up(user, tmp_path):
    on_a_machine(user)
    (file := tmp_path / "requirements.txt").write_text("torch==2.8.0\nflask\nrich\n")
    user.drop(file)
    user.wait()
    assert "What 2 other packages require was not looked up" in user.screen_text()

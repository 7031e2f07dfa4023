"""What each file would install, in the terminal."""

from gpu_checkup.cli.terminal import Terminal
from gpu_checkup.diagnose.plans.wording import (
    basis_caption,
    build_caption,
    not_looked_up_caption,
    platform_caption,
)
from gpu_checkup.model.facts import Facts


def print_plans(terminal: Terminal, facts: Facts, every_package: bool) -> None:
    for plan in facts.plans:
        terminal.heading(f"{plan.path} ({platform_caption(plan, facts)})")
        rows = [
            (
                f"{each.name} {each.version}",
                "" if plan.is_installed else str(each.location),
                build_caption(each)
                + (f" ({basis_caption(each)})" if every_package and basis_caption(each) else ""),
            )
            for each in plan.packages
            if every_package or build_caption(each)
        ]
        terminal.table(rows)
        if caption := not_looked_up_caption(plan):
            names = f" ({', '.join(plan.not_looked_up)})" if every_package and plan.not_looked_up else ""
            terminal.paragraph(caption + names, 2, "dim")

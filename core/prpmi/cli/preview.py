"""`--dry-run`: show what a run would do."""

from prpmi.cli.job import Job
from prpmi.cli.terminal import say, show_table
from prpmi.engines.partitions import open_file_or_folder
from prpmi.pipeline.plan import Plan, make_plan
from prpmi.pipeline.run import resume
from prpmi.store.folder import load_model


def preview(job: Job) -> None:
    """Show the columns, the findings and what would be sent."""
    session = job.session
    with open_file_or_folder(job.table, session.settings) as table:
        if job.model:
            filler = resume(table, load_model(job.model, session.runtime), session)
            say(*filler.summary(table).notes, *filler.model.guards.findings(session.settings))
        else:
            plan = make_plan(table, session, every_column=False, origin=job.table)
            show_table(("Column", "Kind", "Gaps", "To fill"), _columns(plan))
            say(*table.notes, *plan.notes, *plan.profile.guards.findings(session.settings))
            say(*plan.disclosure(table))
    say("Dry run: nothing was sent or written.")


def _columns(plan: Plan) -> list[tuple[str, ...]]:
    gaps, wanted = plan.profile.gaps, plan.wanted
    return [
        (
            name,
            column.kind.value,
            f"{gaps[name].sum():,}",
            f"{wanted[name].sum() if name in wanted else 0:,}",
        )
        for name, column in plan.profile.schema.columns.items()
    ]

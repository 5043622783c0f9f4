"""What `reconcile doctor` found."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from reconciler.model.finding import Finding
from reconciler.model.words import counted
from reconciler.report.json_result import json_result
from reconciler.report.tables import aligned, table
from reconciler.report.words import SIMULATED, folded

_HOSTS_WIDTH = 60


def render_findings(findings: Sequence[Finding], format: str, *, simulated: bool) -> str:
    levels = Counter(finding.level for finding in findings)
    if format == "json":
        status = "error" if levels["error"] else "warning" if levels["warning"] else "ok"
        listed = [asdict(finding) for finding in findings]
        return json_result(status=status, findings=listed, simulated=simulated)
    summary = f"{counted(levels['error'], 'error')}, {counted(levels['warning'], 'warning')}"
    note = f" {SIMULATED}" if simulated else ""
    if format == "markdown":
        return f"### reconcile doctor: {summary}.{note}\n\n{_table(findings)}"
    return "\n".join([*aligned(_rows(findings)), f"\n{summary}. Nothing was changed.{note}"])


def _rows(findings: Sequence[Finding]) -> Iterator[tuple[str, str, str]]:
    for finding in findings:
        hosts = f"{folded(finding.nodes, _HOSTS_WIDTH)}: " if finding.nodes else ""
        yield finding.level, finding.check, hosts + finding.message
        if finding.remedy:
            yield "", "", f"→ {finding.remedy}"


def _table(findings: Sequence[Finding]) -> str:
    rows = (
        (f.level, f.check, folded(f.nodes, _HOSTS_WIDTH), f.message, f.remedy) for f in findings
    )
    return table(("Level", "Check", "Hosts", "Finding", "Remedy"), rows, "markdown")

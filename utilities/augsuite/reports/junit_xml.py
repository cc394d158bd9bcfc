"""`junit.xml`, for the test tab of a CI server: a test for each variant."""

from __future__ import annotations

from xml.etree import ElementTree

from augsuite.reports import wording
from augsuite.results import Results, Status
from augsuite.text import file_name, legible, one_line

_ELEMENTS = {Status.FAILED: "failure", Status.CRASHED: "error", Status.SKIPPED: "skipped"}
_COUNTED = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}


def document(results: Results) -> str:
    run = results.run
    name = f"{run.suite}.{run.backend}"
    root = ElementTree.Element("testsuites", name="augsuite")
    suite = _add(root, "testsuite", name=name, timestamp=run.started, hostname=results.machine["hostname"])
    properties = _add(suite, "properties")
    for key in ("mode", "impl", "inputs", "batch_size", "seed"):
        _add(properties, "property", name=key, value=getattr(run, key))
    if run.passed_over:
        _add(properties, "property", name="passed_over", value=run.passed_over)
    if run.known_notes:
        _add(properties, "property", name="known_notes", value=run.known_notes.replace("\n", ". "))
    for row in results.rows:
        seconds = f"{(row.first_call_ms or 0) / 1e3:.3f}"
        test = _add(suite, "testcase", classname=f"{name}.{row.name}", name=row.qa_name, time=seconds)
        if row.is_known_failure:  # as pytest writes an expected failure: neither a pass, nor a reason to turn red
            known = _add(test, "skipped", type="known failure", message=wording.known_remark(row))
            known.text = legible(f"{row.status}: {row.reason}")
        elif row.status is not Status.PASSED:
            text = "\n".join([row.reason, *wording.call_lines(row)])
            _add(test, _ELEMENTS[row.status], message=row.reason).text = legible(text)
        elif row.reason or row.known:
            _add(test, "system-out").text = legible("; ".join(filter(None, [wording.known_remark(row), row.reason])))
    for file in results.bad_files:
        test = _add(suite, "testcase", classname=f"{name}.unreadable_files")
        test.set("name", file_name(file.path))
        _add(test, "skipped" if run.skip_bad_files else "error", message=file.cause)
    if run.interrupted:  # skipped tests alone would show as a success
        _add(_add(suite, "testcase", classname=name, name="run"), "error", message="the run was interrupted")
    elif run.unchecked or results.nothing_ran:
        _add(_add(suite, "testcase", classname=name, name="run"), "error", message=run.unchecked or "nothing ran")
    suite.attrib |= {count: str(len(suite.findall(path))) for count, path in _COUNTED.items()}
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {key: one_line(str(value)) for key, value in attributes.items()})

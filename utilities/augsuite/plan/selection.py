"""Selects cases and variants by the options, and writes the command line that selects a variant again."""

from __future__ import annotations

import itertools
import shlex
from collections.abc import Collection, Iterator, Sequence

from augsuite.cases import Case, Pairs
from augsuite.domains import Domain, find_case
from augsuite.errors import NothingSelected, UsageError
from augsuite.plan.jobs import SUITES, Mode, Settings, Variant
from augsuite.plan.options import Options
from augsuite.plan.own_cases import domain_of

_MOST_NAMED = 8


def sweep_command(settings: Settings, variant: Variant, trials: range) -> str:
    """Write a command line that runs these trials of this variant again."""
    domain = domain_of(settings)
    case = find_case(domain, variant.case)
    words: list[object] = ["augsuite", domain.name, "--qa_mode", 1, "--case_list", case.name]
    words += ["--variants", variant.subvariant] if variant.subvariant else []
    words += ["--layouts", *_layouts(domain, case, variant)] if variant.input_layout else []
    words += ["--bit_depths", *_depths(domain, case, variant)]
    words += ["--sweep", trials.stop, "--seed", settings.seed]
    words += ["--backend", settings.backend] if settings.backend != "host" else []
    words += ["--impl", settings.implementation] if settings.implementation != "augprim" else []
    words += ["--cases", *settings.cases] if case.declared_at else []
    words += ["--rpp_lib", settings.rpp_lib] if settings.rpp_lib else []
    words += settings.mark.flags
    words += ["--threads", settings.threads] if settings.threads else []
    return shlex.join(map(str, words))


def select_cases(domain: Domain, options: Options) -> list[Case]:
    skipped = {case.name for case in _named_cases(domain, options.skip_cases)}
    if not (cases := [case for case in _chosen_cases(domain, options) if case.name not in skipped]):
        raise NothingSelected("--skip_cases leaves none of the chosen cases")
    return cases


def _named_cases(domain: Domain, words: Sequence[str]) -> list[Case]:
    known = {key: case for case in domain.cases for key in case.words}
    for word in words:
        if word.lower() not in known:
            raise UsageError(
                f"there is no {domain.name} case {word!r}; --list prints the cases, and --cases adds yours"
            )
    return list({known[word.lower()].number: known[word.lower()] for word in words}.values())


def _chosen_cases(domain: Domain, options: Options) -> list[Case]:
    if options.case_list:
        if options.case_start is not None or options.case_end is not None:
            raise UsageError("give --case_list or a range with --case_start and --case_end, not both")
        return _named_cases(domain, options.case_list)

    start = 0 if options.case_start is None else options.case_start
    end = domain.last_case if options.case_end is None else options.case_end
    if not 0 <= start <= end <= domain.last_case:
        raise UsageError(f"--case_start and --case_end must be in order, from 0 to {domain.last_case}")
    cases = [case for case in domain.cases if start <= case.number <= end]
    if not cases:
        raise NothingSelected(f"there is no {domain.name} case from {start} to {end}; --list prints the cases")
    return cases


def require_variant_words(words: Sequence[str], names: Collection[str]) -> None:
    """Each word of --variants must be in one of the names of the chosen cases' sub-variants."""
    for word in words:
        if not any(word.lower() in name.lower() for name in names):
            known = ", ".join(sorted(set(filter(None, names)))[:_MOST_NAMED])
            hint = f"; they have names such as {known}" if known else ", which have none"
            raise NothingSelected(f"--variants {word} matches no sub-variant of the chosen cases{hint}")


def variants_of(
    domain: Domain, case: Case, named: Collection[str] = (), extras: bool = False, of_inputs: Pairs = ()
) -> Iterator[Variant]:
    """Cross the usual layouts and depths, and the others that are `named`. With `extras`, add QA's few other rows.

    A run that names only usual formats has none of those, so it stays as it is when a suite gains formats.
    The first sub-variant also gets each (layout, depth) `of_inputs`.
    """
    usual = set(itertools.chain(*domain.layouts_of(case), *domain.depths_of(case)))
    for turn, subvariant in enumerate(case.subvariants):
        formats = list(itertools.product(domain.layouts_of(case, named), domain.depths_of(case, named)))
        others = domain.extra_formats(case, turn) if extras else ()
        further = [*(() if turn else of_inputs), *subvariant.featured]
        further += [each for each in others if not named or (set(each) - usual) & set(named)]
        if subvariant.formats:
            formats, further = [], list(subvariant.formats)
        for layout, depth in further:
            # A case's first pair for an input keeps the format, if the op can.
            layouts = [pair for pair in domain.layouts_of(case, [layout]) if pair[0] == layout][:1]
            depths = [pair for pair in domain.depths_of(case, [depth]) if pair[0] == depth][:1]
            formats += itertools.product(layouts, depths)
        yield from (Variant(case.number, subvariant.name, *own[0], *own[1]) for own in dict.fromkeys(formats))


def is_usual(domain: Domain, case: Case, variant: Variant) -> bool:
    """Say whether the variant is of the formats that are all crossed by default. Only those have goldens."""
    layouts = variant.input_layout, variant.output_layout
    is_crossed = not case.subvariant(variant.subvariant).formats
    return is_crossed and layouts in domain.layouts_of(case) and variant.depths in domain.depths_of(case)


def decline_advice(settings: Settings, variant: Variant) -> str:
    """A user's kernel may never have been meant for a format beyond the usual ones."""
    if settings.implementation == "augprim" or settings.suite not in SUITES:
        return ""
    domain = domain_of(settings)
    if is_usual(domain, find_case(domain, variant.case), variant):
        return ""
    how = "return AUG_DECLINED" if settings.implementation.endswith(".so") else "raise NotImplementedError"
    return f"if it is not meant for {variant.input_layout} {variant.input_depth}, {how} for that"


def _asked_for(pairs: Sequence[tuple[str, str]], source: str, target: str) -> list[str]:
    """Return the input's layout or depth, and the output's too unless the op has no choice but to change it."""
    return [source, target] if source != target and (source, source) in pairs else [source]


def _layouts(domain: Domain, case: Case, variant: Variant) -> list[str]:
    return _asked_for(domain.pairs_around(case, variant)[0], variant.input_layout, variant.output_layout)


def _depths(domain: Domain, case: Case, variant: Variant) -> list[str]:
    return _asked_for(domain.pairs_around(case, variant)[1], *variant.depths)


def changes_depth(domain: Domain, variant: Variant) -> bool:
    """Say whether the variant changes a depth that the op could also have kept."""
    return len(_depths(domain, find_case(domain, variant.case), variant)) > 1


def is_wanted(domain: Domain, case: Case, variant: Variant, options: Options) -> bool:
    gated = options.mode is Mode.PERFORMANCE_QA
    depths = options.bit_depths or ([domain.depths_of(case)[0][0]] if gated else None)
    layouts = _layouts(domain, case, variant)
    return (
        # A layout change has no like in the peers, nor a name in RPP's workbook.
        not (gated and len(layouts) > 1)
        and (not options.layouts or set(layouts) <= set(options.layouts))
        and (not depths or set(_depths(domain, case, variant)) <= set(depths))
        and (
            not (options.variants and variant.subvariant)
            or any(text.lower() in variant.subvariant.lower() for text in options.variants)
        )
    )

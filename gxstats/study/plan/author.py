"""What only a study's author can say. Reports show it, and checklists show where it is missing."""

import pydantic

#: Each key of the plan's ``[study]`` table: its label in a report, and what to write there.
STATEMENTS = {
    "title": ("Title", "The title of the report: the test, the condition, the kind of study."),
    "intended_use": ("Intended use", "Who is tested, for what, and which decision follows."),
    "objectives": ("Objectives", "The question and the hypotheses."),
    "design": ("Design", "Prospective or retrospective; the source of the data."),
    "eligibility": ("Eligibility", "Who was included and who was excluded."),
    "setting": ("Setting and dates", "Where and when patients were found, and how."),
    "assay": (
        "Specimens and assay",
        "The material, its handling, the measurement and its controls.",
    ),
    "blinding": ("Blinding", "What those who read the test, and the reference standard, knew."),
    "abstract": ("Summary", "A summary of design, methods, results and conclusions."),
    "background": ("Background", "The clinical context and the existing tests."),
    "reference_rationale": ("Choice of reference", "Why this reference, and its categories."),
    "timing": ("Timing", "The time, and any treatment, between test and reference standard."),
    "treatments": ("Treatments", "The treatments received, and how they were chosen."),
    "endpoints": ("Endpoints", "The definition of each clinical endpoint."),
    "spectrum": ("Spectrum", "Severity in the positive class; other diagnoses in the negative."),
    "adverse_events": ("Adverse events", "Harm from the test or the reference standard."),
    "fairness": ("Fairness", "Known inequalities between groups, and what was done about them."),
    "limitations": ("Limitations", "Bias, uncertainty and generalisability."),
    "implications": ("Implications", "What the results mean for practice and for research."),
    "usability": ("Use in practice", "The skills that users need; what to do with poor input."),
    "involvement": ("Patient involvement", "How patients and the public took part in the design."),
    "ethics": ("Ethics", "The approving body, and consent."),
    "registration": ("Registration", "The registry and the number."),
    "protocol": ("Protocol", "Where the full protocol can be found."),
    "funding": ("Funding", "The sources, and the funders' role."),
    "conflicts": ("Conflicts of interest", "Those of each author."),
    "sharing": ("Data and code", "Where data and code can be had."),
}

#: These show as "not supplied" when they are missing; the rest show only in the checklists.
REQUIRED_STATEMENTS = (
    "intended_use",
    "objectives",
    "design",
    "eligibility",
    "setting",
    "assay",
    "blinding",
)

Author = pydantic.create_model(  # type: ignore[call-overload]
    "Author",
    __config__=pydantic.ConfigDict(extra="forbid", strict=True, frozen=True),
    **{
        key: (str | None, pydantic.Field(None, description=prompt, examples=[""]))
        for key, (_, prompt) in STATEMENTS.items()
    },
)

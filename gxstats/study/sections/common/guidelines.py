"""The items of STARD 2015, TRIPOD+AI and REMARK, each in a few words of our own.

An item lists its requirements. A name with ``@`` is a section, table or figure of the report; ``|``
separates alternatives; any other name is a statement by the author.
"""

from typing import NamedTuple


class Item(NamedTuple):
    number: str
    label: str
    requirements: str
    #: "development" or "validation", for an item that applies to only one.
    stage: str = ""


STARD = (
    Item("1", "Title names an accuracy study", "title"),
    Item("2", "Summary", "abstract @accuracy|@roc"),
    Item("3", "Background and intended use", "background intended_use"),
    Item("4", "Objectives", "objectives"),
    Item("5", "Prospective or retrospective", "design"),
    Item("6", "Eligibility", "eligibility"),
    Item("7", "How patients were found", "setting"),
    Item("8", "Where and when", "setting"),
    Item("9", "Consecutive, random or convenient", "design sampling"),
    Item("10a", "The test, reproducibly", "assay"),
    Item("10b", "The reference standard, reproducibly", "reference_standard"),
    Item("11", "Why that reference standard", "reference_rationale"),
    Item("12a", "Cut-off, and whether fixed beforehand", "@accuracy cutoff"),
    Item("12b", "Categories of the reference standard", "reference_rationale"),
    Item("13a", "What readers of the test knew", "blinding"),
    Item("13b", "What assessors of the reference knew", "blinding"),
    Item("14", "Statistical methods", "@methods"),
    Item("15", "Indeterminate results", "@no_calls|@methods"),
    Item("16", "Missing data", "@flow @methods"),
    Item("17", "Variation in accuracy", "@subgroups"),
    Item("18", "Planned size and its basis", "size_rationale"),
    Item("19", "Flow diagram", "@flow"),
    Item("20", "Baseline characteristics", "@characteristics"),
    Item("21a", "Severity of the condition", "spectrum"),
    Item("21b", "Other diagnoses in controls", "spectrum"),
    Item("22", "Interval between test and reference", "timing"),
    Item("23", "Test against reference, tabulated", "@two_by_two|@scores"),
    Item("24", "Accuracy with intervals", "@accuracy|@roc"),
    Item("25", "Adverse events", "adverse_events"),
    Item("26", "Limitations", "limitations"),
    Item("27", "Implications for practice", "implications"),
    Item("28", "Registration", "registration"),
    Item("29", "Access to the protocol", "protocol"),
    Item("30", "Funding", "funding"),
)

TRIPOD_AI = (
    Item("1", "Title", "title"),
    Item("2", "Summary", "abstract @accuracy|@roc"),
    Item("3a", "Clinical context", "background"),
    Item("3b", "Target population and purpose", "intended_use"),
    Item("3c", "Known health inequalities", "fairness"),
    Item("4", "Objectives", "objectives"),
    Item("5a", "Sources of data", "design"),
    Item("5b", "Dates of the data", "setting"),
    Item("6a", "Setting and centres", "setting"),
    Item("6b", "Eligibility", "eligibility"),
    Item("6c", "Treatments received", "treatments"),
    Item("7", "Preparation of the data", "@model assay"),
    Item("8a", "Definition of the outcome", "reference_standard"),
    Item("8b", "Who assessed the outcome", "reference_standard"),
    Item("8c", "Blinding of the outcome", "blinding"),
    Item("9a", "Choice of predictors", "@methods assay", "development"),
    Item("9b", "Measurement of predictors", "assay"),
    Item("9c", "Who assessed the predictors", "assay"),
    Item("10", "Basis of the study's size", "size_rationale|@size"),
    Item("11", "Missing data", "@flow @methods"),
    Item("12a", "Use and splitting of the data", "@methods", "development"),
    Item("12b", "Handling of predictors", "@model", "development"),
    Item("12c", "Model building and internal validation", "@methods", "development"),
    Item("12d", "Methods for differences between centres", "@centres"),
    Item("12e", "Measures of performance", "@methods"),
    Item("12f", "Methods of updating", "@model @methods", "validation"),
    Item("12g", "How predictions were computed", "@model", "validation"),
    Item("13", "Class imbalance", "@methods"),
    Item("14", "Fairness", "fairness"),
    Item("15", "Output and cut-off", "@model", "development"),
    Item("16", "Differences from development", "@development_and_validation setting", "validation"),
    Item("17", "Ethical approval", "ethics"),
    Item("18a", "Funding", "funding"),
    Item("18b", "Conflicts of interest", "conflicts"),
    Item("18c", "Protocol", "protocol"),
    Item("18d", "Registration", "registration"),
    Item("18e", "Availability of data", "sharing"),
    Item("18f", "Availability of code", "@provenance sharing"),
    Item("19", "Patient and public involvement", "involvement"),
    Item("20a", "Flow of participants", "@flow"),
    Item("20b", "Characteristics", "@characteristics|@characteristics_by_group"),
    Item("20c", "Comparison with development", "@development_and_validation", "validation"),
    Item("21", "Numbers of participants and events", "@flow"),
    Item("22", "The model in full", "@model"),
    Item("23a", "Performance with intervals", "@accuracy|@roc"),
    Item("23b", "Differences between centres", "@centres"),
    Item("24", "Results of updating", "@model @methods", "validation"),
    Item("25", "Interpretation", "implications"),
    Item("26", "Limitations", "limitations"),
    Item("27a", "Poor or absent input in use", "@model usability"),
    Item("27b", "What users must do and know", "usability"),
    Item("27c", "Next steps", "implications"),
)

REMARK = (
    Item("1", "Marker, objectives and hypotheses", "objectives"),
    Item("2", "Patients and eligibility", "eligibility"),
    Item("3", "Treatments", "treatments"),
    Item("4", "Specimens", "assay"),
    Item("5", "Assay and blinding", "assay blinding"),
    Item("6", "Selection of cases and follow-up", "@survival design setting"),
    Item("7", "Endpoints", "endpoints"),
    Item("8", "Candidate variables", "@methods"),
    Item("9", "Basis of the study's size", "size_rationale"),
    Item("10", "Statistical methods", "@methods"),
    Item("11", "Marker values and cut-offs", "@methods cutoff", "validation"),
    Item("11", "Marker values and cut-offs", "@methods @model", "development"),
    Item("12", "Flow of patients, and events", "@flow @survival_groups"),
    Item("13", "Characteristics", "@characteristics|@characteristics_by_group"),
    Item(
        "14",
        "Marker against standard factors",
        "@factors_by_group|@characteristics_by_group",
        "validation",
    ),
    Item("14", "Marker against standard factors", "@characteristics", "development"),
    Item("15", "Univariable effect and Kaplan-Meier plot", "@survival"),
    Item("16", "Multivariable effects", "@cox_adjusted|@model_covariates"),
    Item("17", "Effect beside standard factors", "@cox_adjusted|@covariate_comparison"),
    Item("18", "Checks of assumptions", "@hazard_ratios"),
    Item("19", "Interpretation and limitations", "limitations"),
    Item("20", "Implications", "implications"),
)

GUIDELINES = {"STARD 2015": STARD, "TRIPOD+AI": TRIPOD_AI, "REMARK": REMARK}

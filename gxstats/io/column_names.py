"""Common column names and id patterns, grouped by role."""

import re

#: Names of a column of sample ids, in order of precedence.
SAMPLE_ID_NAMES = (
    *("sampleid", "sample", "samples", "samplename", "sampleidentifier", "samplebarcode"),
    *("geoaccession", "specimenid", "arrayid", "id"),
)
#: Names of a column of patient ids, which repeat if a patient has several samples.
PATIENT_ID_NAMES = (
    *("patientid", "patient", "subjectid", "subject", "participantid", "participant", "caseid"),
    *("barcode", "run", "name"),
)
#: Names of a column of gene ids, in order of precedence.
GENE_ID_NAMES = (
    *("idref", "probesetid", "probeset", "probeid", "probe", "geneid", "gene", "genes"),
    *("ensemblgeneid", "ensemblid", "ensembl", "featureid", "feature", "transcriptid"),
    *("targetid", "trackingid", "hugosymbol", "genesymbol", "symbol", "genename"),
    *("entrezgeneid", "entrezid", "entrez"),
)
#: Names of gene description columns, in display order.
DESCRIPTION_NAMES = (
    *("hugosymbol", "genesymbol", "symbol", "prgenesymbol", "genename", "genetitle"),
    *("description", "desc", "genedescription", "annotation"),
)
#: Gene annotation that may be numeric, and would otherwise be read as a sample.
GENE_ANNOTATION_NAMES = frozenset(
    {*GENE_ID_NAMES, *DESCRIPTION_NAMES, "accession", "ncbigeneid", "entrezgene", "chr", "chrom"}
    | {"chromosome", "start", "end", "strand", "length", "genelength", "width", "gweight"}
    | {"gccontent", "mean", "total", "basemean", "aveexpr", "logfc", "log2foldchange", "pvalue"}
    | {"padj", "adjpval", "fdr"}
)
#: Sample annotation that would otherwise be read as a gene, and could leak the outcome.
SAMPLE_ANNOTATION_NAMES = frozenset(
    {
        *SAMPLE_ID_NAMES,
        *PATIENT_ID_NAMES,
        "class",
        "label",
        "outcome",
        "group",
        "status",
        "response",
    }
    | {"diagnosis", "condition", "target", "truth", "y", "time", "event", "age", "sex", "gender"}
    | {"batch", "site", "cohort", "grade", "stage", "score", "eweight"}
)

# "Patient no." is an id, but "copy number" is a measurement.
_ID_NAME_PATTERN = re.compile(
    r"[a-z]I[Dd]$|(?i:[\W_]id$|(sample|specimen|patient|subject|case|lab|study|record|accession)"
    r"[\W_]*(no|nr|number)\.?$)"
)
_GENE_ID_PATTERN = re.compile(
    r"ENS[A-Z]*[GT]\d{6}|.*_at$|AFFX-|ILMN_\d|A_\d\d_P\d|[NX][MR]_\d{5}|hsa-(miR|let)-"
    r"|(?i:ACTB|GAPDH|B2M|TP53|MYC|EGFR|ESR1|ERBB2|BRCA1|A1BG|A2M|MKI67|RPLP0)$"
)
_SAMPLE_ID_PATTERN = re.compile(
    r"GSM\d{3}|TCGA[-.]|GTEX[-.]|[SED]RR\d{5}|(?i:sample|patient)[ _.-]?\d"
)


def normalize_column_name(name: str) -> str:
    """A column name without its case, spaces and punctuation.

    >>> normalize_column_name("Sample ID"), normalize_column_name("#sample_id")
    ('sampleid', 'sampleid')
    """
    return re.sub(r"[\W_]+", "", name.casefold())


def is_id_name(name: str) -> bool:
    """Whether ``name`` denotes a column of sample, patient, gene or other ids."""
    is_known = normalize_column_name(name) in (*SAMPLE_ID_NAMES, *PATIENT_ID_NAMES, *GENE_ID_NAMES)
    return is_known or bool(_ID_NAME_PATTERN.search(name))


def is_known_column_name(name: str) -> bool:
    """Whether ``name`` denotes a column of ids or of sample annotation."""
    return is_id_name(name) or normalize_column_name(name) in SAMPLE_ANNOTATION_NAMES


def count_gene_ids(ids: list[str]) -> int:
    return sum(map(bool, map(_GENE_ID_PATTERN.match, ids)))


def count_sample_ids(ids: list[str]) -> int:
    return sum(map(bool, map(_SAMPLE_ID_PATTERN.match, ids)))


def is_row_number_sequence(cells: list[str]) -> bool:
    """Whether the cells count up from 0 or 1, as the row names of R and pandas do."""
    first = int(cells[:1] == ["1"])
    return all(cell == str(number) for number, cell in enumerate(cells, first))

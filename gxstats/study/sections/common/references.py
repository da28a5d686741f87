"""The sources that a methods paragraph cites."""

from gxstats.reporting.document import Block, Facts, Heading

_SOURCES = {
    "Anscombe 1948": "Biometrika 35, 246–254.",
    "Clopper and Pearson 1934": "Biometrika 26, 404–413.",
    "DeLong et al. 1988": "Biometrics 44, 837–845.",
    "Grambsch and Therneau 1994": "Biometrika 81, 515–526.",
    "Lai et al. 2006": "BMC Bioinformatics 7, 235.",
    "Mercaldo et al. 2007": "Statistics in Medicine 26, 2170–2183.",
    "Nadeau and Bengio 2003": "Machine Learning 52, 239–281.",
    "Newcombe 2006": "Statistics in Medicine 25, 559–573.",
    "Nogueira et al. 2018": "Journal of Machine Learning Research 18(174), 1–54.",
    "Wilson 1927": "Journal of the American Statistical Association 22, 209–212.",
}


def list_references(text: str) -> list[Block]:
    """The sources that this text names."""
    cited = [(name, source) for name, source in _SOURCES.items() if name in text]
    return [Heading("References"), Facts(cited)] if cited else []

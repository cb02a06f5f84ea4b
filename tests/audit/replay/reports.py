def outcomes(report):
    return [cell["outcome"] for cell in report["cells"]]

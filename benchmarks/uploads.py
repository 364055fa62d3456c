"""From files to counts, and on to exact intervals."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.latency import figure
from tests.server import running
from tests.trial_files import text, transport, workbook

FORMATS = {"CSV": text, "XPT": transport, "XLSX": workbook}
# Subjects, events, formats, and the target in milliseconds.
SIZES = [(254, 1200, FORMATS, 1000), (2540, 12_000, FORMATS, None), (100_000, 1_000_000, ["CSV"], 10_000)]


def trial(rng, subjects, events):
    """ADAE has ten columns. Its terms are Zipf-distributed, as a real trial's are."""
    ids = [f"STUDY01-{subject:07}" for subject in range(subjects)]
    adsl = [[subject, "ABC"[place % 3], "Y"] for place, subject in enumerate(ids)]
    terms, whose = (rng.zipf(1.35, events) % 3000).tolist(), rng.integers(0, subjects, events).tolist()
    adae = [
        [
            "STUDY01",
            ids[subject],
            place,
            f"Term as reported {term}",
            f"PREFERRED TERM {term}",
            f"BODY SYSTEM {term % 23}",
            "MILD",
            "2020-01-01",
            "N",
            "YYYN"[place % 4],
        ]
        for place, (subject, term) in enumerate(zip(whose, terms, strict=True))
    ]
    names = ["STUDYID", "USUBJID", "AESEQ", "AETERM", "AEDECOD", "AEBODSYS", "AESEV", "ASTDT", "AESER", "TRTEMFL"]
    return {"adsl": [["USUBJID", "TRT01A", "SAFFL"], *adsl], "adae": [names, *adae]}


def post(server, route, **request):
    start = time.perf_counter()
    answer = server.client.post(f"/v1/{route}", **request).raise_for_status().json()
    return 1000 * (time.perf_counter() - start), answer


def added_mb(server, files):
    with ThreadPoolExecutor() as threads:
        sizes = [server.memory_mb("pss")]
        upload = threads.submit(post, server, "files/adverse-events", files=files, data={"control": "A"})
        while not upload.done():
            sizes.append(server.memory_mb("pss"))
    return max(sizes) - sizes[0]


def report(seed):
    print("| files | to counts, ms | on to exact intervals, ms | crosstab, ms | MiB added | target, ms |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    with running() as server:
        for subjects, events, formats, target in SIZES:
            for place, name in enumerate(formats):
                # Other arms each time, so that the cache has not seen the tables.
                rows = trial(np.random.default_rng([seed, place]), subjects + 3 * place, events)
                files = {field: FORMATS[name](own) for field, own in rows.items()}
                counts = [post(server, "files/adverse-events", files=files, data={"control": "A"}) for _ in range(3)]
                exact = "–"
                if subjects < 10_000:
                    exact = figure(
                        post(server, "safety-table", json=counts[0][1]["request"] | {"risk_interval": "exact"})[0]
                    )
                form = {"files": {"data": files["adae"]}, "data": {"row": "AEBODSYS", "column": "AESEV"}}
                cells = [
                    f"{name}, {subjects:,} subjects, {events:,} events",
                    figure(statistics.median(milliseconds for milliseconds, _ in counts)),
                    exact,
                    figure(post(server, "files/crosstab", **form)[0]),
                    str(added_mb(server, files)),
                    f"{target:,}" if target else "–",
                ]
                print("|", " | ".join(cells), "|", flush=True)

"""Every procedure, declared once."""

from typing import Any

from compute.procedures.confounding import confounding
from compute.procedures.contingency import contingency
from compute.procedures.counts import binomial, matched_pairs, rates
from compute.procedures.homogeneity import homogeneity
from compute.procedures.screening import safety_table, screen
from compute.procedures.stratified import stratified
from compute.procedures.trend import trend
from compute.procedures.two_by_two import two_by_two
from schemas.omnibus import ConfoundingRequest, ContingencyRequest, HomogeneityRequest
from schemas.screening import SafetyTableRequest, ScreenRequest
from schemas.tables import (
    BinomialRequest,
    MatchedPairsRequest,
    RatesRequest,
    StratifiedRequest,
    TrendRequest,
    TwoByTwoRequest,
)
from schemas.wire import ConfoundingAnswer, SafetyTableAnswer, ScreenAnswer, rows_as_csv
from service.batch import batch_of
from service.procedure import Procedure

_SINGLE: list[Procedure[Any]] = [
    Procedure(
        "two-by-two",
        "Fisher's exact test for two groups, with the odds ratio, risk difference and risk ratio",
        TwoByTwoRequest,
        lambda request, budget: two_by_two(request.table, request.null_odds_ratio, request, budget),
        {"table": [[26, 178], [11, 194]]},
    ),
    Procedure(
        "binomial",
        "Exact test and interval for one proportion",
        BinomialRequest,
        lambda request, budget: binomial(request.successes, request.trials, request.null_proportion, request, budget),
        {"successes": 26, "trials": 204, "null_proportion": 0.1},
    ),
    Procedure(
        "matched-pairs",
        "Exact McNemar test for paired binary outcomes",
        MatchedPairsRequest,
        lambda request, budget: matched_pairs(request.table, request, budget),
        {"table": [[132, 146], [157, 501]]},
    ),
    Procedure(
        "rates",
        "Exact comparison of two Poisson rates",
        RatesRequest,
        lambda request, budget: rates(request.events, request.exposure, request.null_rate_ratio, request, budget),
        {"events": [14, 7], "exposure": [410.5, 398.2]},
    ),
    Procedure(
        "stratified",
        "Exact Cochran-Mantel-Haenszel test and common odds ratio for 2×2 strata",
        StratifiedRequest,
        lambda request, budget: stratified(request.cells, request.null_odds_ratio, request, budget),
        {"tables": [[[1, 29], [11, 26]], [[7, 59], [13, 50]]]},
    ),
    Procedure(
        "trend",
        "Exact Cochran-Armitage test for a trend in proportions, with or without strata",
        TrendRequest,
        lambda request, budget: trend(request.strata, request.scores, request, budget),
        {"table": [[0, 50], [1, 49], [3, 47], [6, 44]], "scores": [0, 10, 20, 40]},
    ),
    Procedure(
        "contingency",
        "Exact test of independence in an r×c table: Fisher's, Pearson's or the likelihood ratio",
        ContingencyRequest,
        lambda request, budget: contingency(request.table, request.statistic, request, budget),
        {"table": [[14, 8, 11], [30, 29, 18], [42, 47, 55]]},
    ),
    Procedure(
        "homogeneity",
        "Zelen's exact test that 2×2 strata share one odds ratio",
        HomogeneityRequest,
        lambda request, budget: homogeneity(request.cells, request.centre_odds_ratio, request, budget),
        {"tables": [[[1, 29], [11, 26]], [[7, 59], [13, 50]]]},
    ),
    Procedure(
        "confounding",
        "A report on Simpson's paradox in 2×2 strata",
        ConfoundingRequest,
        lambda request, budget: confounding(request.cells, request, budget),
        {"tables": [[[81, 6], [234, 36]], [[192, 71], [55, 25]]]},
        ConfoundingAnswer,
    ),
    Procedure(
        "screen",
        "Fisher's exact test and the odds ratio for many 2×2 tables, adjusted for their number",
        ScreenRequest,
        lambda request, budget: screen(request.cells, request, budget),
        {"tables": [[[8, 2], [1, 9]], [[5, 5], [4, 6]], [[5, 0], [0, 5]]], "adjust": "holm"},
        ScreenAnswer,
    ),
    Procedure(
        "safety-table",
        "A trial's adverse-event table: each term in each arm against the control arm",
        SafetyTableRequest,
        lambda request, budget: safety_table(request.arms, request.control, request.terms, request, budget),
        {
            "arms": [{"name": "Placebo", "subjects": 86}, {"name": "Active", "subjects": 84}],
            "control": "Placebo",
            "terms": [
                {"name": "Pruritus", "group": "Skin", "events": [8, 26]},
                {"name": "Dizziness", "group": "Nervous system", "events": [2, 11]},
            ],
            "adjust": "discrete-holm",
        },
        SafetyTableAnswer,
        rows_as_csv,
    ),
]

PROCEDURES = {procedure.name: procedure for procedure in [*_SINGLE, batch_of(_SINGLE)]}

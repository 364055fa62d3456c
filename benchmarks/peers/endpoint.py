"""The least that a FastAPI service over exact-tests can do: a p-value and the odds ratio's interval."""

import argparse

import exact_tests
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()


class Request(BaseModel):
    table: list[list[int]]


class Answer(BaseModel):
    p_value: float
    lower: float
    upper: float


@app.post("/v1/two-by-two")
async def two_by_two(request: Request) -> Answer:
    lower, upper = exact_tests.cond_odds_ratio_ci(*request.table[0], *request.table[1])
    return Answer(p_value=exact_tests.fisher_exact(request.table), lower=lower, upper=upper)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int)
    uvicorn.run(app, port=parser.parse_args().port, access_log=False, server_header=False, proxy_headers=False)

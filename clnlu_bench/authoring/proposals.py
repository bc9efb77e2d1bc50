"""Which settings a search tries next. That depends on its trials alone, so a stopped search goes on alike."""

from collections.abc import Iterator

from clnlu_bench.authoring.ranges import Point, along, rounded
from clnlu_bench.boards.search import RowSearch
from clnlu_bench.errors import ClnluError

TRIALS_AT_ONCE = 4
# A best value in this outer share of its range lies at the edge.
EDGE = 0.1
# A small space may run out of new points.
MOST_DRAWS = 50


def next_round(search: RowSearch, present: Point) -> tuple[RowSearch, dict[int, Point]]:
    """Points by their trial's number. Other hardware trains another base model, which moves a score by more than
    most settings do. So when a search has moved to it, the earlier trials are run again first."""
    if elsewhere := {n: each.settings for n, each in enumerate(search.trials) if each.hardware != search.hardware}:
        return search, elsewhere
    search, points = propose(search, present)
    return search, dict(enumerate(points, len(search.trials)))


def propose(search: RowSearch, present: Point) -> tuple[RowSearch, list[Point]]:
    """The next points, and the search as it stands once they are tried. With none left, it is finished."""
    if points := _sampled(search, present):
        return search, points
    for key in (key for key in search.ranges if key not in search.widened):
        if points := _beyond_edge(search, key):
            return search.model_copy(update={"widened": [*search.widened, key]}), points
    return search.model_copy(update={"finished": True}), []


def _sampled(search: RowSearch, present: Point) -> list[Point]:
    points = [] if search.trials else [present]
    tried, wanted = [trial.settings for trial in search.trials], min(TRIALS_AT_ONCE, search.budget - len(search.trials))
    for point in _draws(search):
        if len(points) >= wanted:
            break
        if point not in tried + points:
            points.append(point)
    return points


def _draws(search: RowSearch) -> Iterator[Point]:
    """At random for the first round, and then by Optuna's TPE."""
    try:
        import optuna
    except ImportError as error:
        raise ClnluError('Tuning needs Optuna: install the extra, pip install ".[tune]".') from error
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    seed = search.seed + len(search.trials)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=TRIALS_AT_ONCE, constant_liar=True)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    distributions: dict[str, optuna.distributions.BaseDistribution] = {
        key: optuna.distributions.IntDistribution(int(each.low), int(each.high), log=each.log)
        if each.integer
        else optuna.distributions.FloatDistribution(each.low, each.high, log=each.log)
        for key, each in search.ranges.items()
    }
    for trial in search.trials:
        inside = {key: min(max(trial.settings[key], each.low), each.high) for key, each in search.ranges.items()}
        study.add_trial(optuna.create_trial(params=inside, distributions=distributions, value=trial.score or 0))
    for _ in range(MOST_DRAWS):
        drawn = study.ask(distributions).params
        yield {key: rounded(drawn[key], each.integer) for key, each in search.ranges.items()}


def _beyond_edge(search: RowSearch, key: str) -> list[Point]:
    """The best trial again, with one setting at even steps through the part that widening adds."""
    best, span, count = search.ranked[0].settings, search.ranges[key], search.budget // TRIALS_AT_ONCE
    if best[key] <= along(span.low, span.high, EDGE, span.log):
        edge, end = span.low, span.widest[0]
    elif best[key] >= along(span.low, span.high, 1 - EDGE, span.log):
        edge, end = span.high, span.widest[1]
    else:
        return []
    values = [rounded(along(edge, end, (step + 1) / count, span.log), span.integer) for step in range(count)]
    return [best | {key: value} for value in dict.fromkeys(values) if value != edge]

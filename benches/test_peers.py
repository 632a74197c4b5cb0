"""Whole one-pixel attacks beside torchattacks and ART.

    pip install ".[bench]" && pip install --no-deps torchattacks
    ONEPIXEL_CIFAR10=test.npz pytest benches/test_peers.py

ONEPIXEL_IMAGES sets how many correctly classified images give the rates, and ONEPIXEL_RACE_IMAGES the race.
"""

import functools
from collections import Counter

import numpy as np
import pytest

import onepixel_fast as opf
from benches.networks import BUNDLED
from benches.peers import PEERS, counted, run_torchattacks
from benches.support import CLOCK, QUICK, best_plain_batch, correctly_classified, named, size, slow
from onepixel_fast.evaluate.timing import measure

IMAGES, RACE_IMAGES = size("IMAGES", 16, quick=1), size("RACE_IMAGES", 100)
# Every generation costs a peer the same, so a few give its rate.
PEER_GENERATIONS = size("PEER_GENERATIONS", 3, quick=1)
TURNS, PLAIN_SECONDS = 4, 1 if QUICK else 3
# On other images, 50 members came near the success of 400 in a third of the queries, and 30 fell short of it.
POPULATION, STEPS = size("PEER_POPULATION", 50), size("PEER_STEPS", 40)
USUAL_BUDGET = 1500


@pytest.fixture(autouse=True)
def seeded():
    np.random.seed(0)  # noqa: NPY002 (both peers draw from the global generator)


def attacker(name, count):
    """`attack` on the bench's images, with the model loaded and its fast path built, as the peers' models are."""
    model = named(name)
    images, labels = correctly_classified(model, count)
    opf.attack(model, images[:1], labels[:1], budget=100)
    return functools.partial(opf.attack, model, images, labels, check_accuracy=False)


def successes(results):
    return sorted(result.queries for result in results.successes())


@pytest.mark.parametrize("name", BUNDLED)
def test_the_papers_de_in_queries_a_second(record, name):
    """The sides take turns, so that a change in the machine's speed falls on all of them."""
    model, network = named(name), counted(name)
    images, labels = correctly_classified(model, IMAGES)
    attack = functools.partial(opf.attack, model, strategy="de", stop="never", check_accuracy=False)
    attack(images[:1], labels[:1], budget=400)
    batch, _, plain = best_plain_batch(model, images[0], seconds=0.5)
    queries, seconds, evaluations = Counter(), Counter(), 0
    for turn in np.array_split(np.arange(len(images)), min(TURNS, len(images))):
        took, results = measure(functools.partial(attack, images[turn], labels[turn]), 0, CLOCK)
        seconds["ours"] += took
        queries["ours"] += sum(result.queries for result in results)
        evaluations += sum(result.evaluations for result in results)
        seconds["plain"] += measure(plain, PLAIN_SECONDS, CLOCK).seconds
        queries["plain"] += batch
        for peer, attack_one in PEERS.items():
            run = attack_one(network, images[turn[0]], int(labels[turn[0]]), PEER_GENERATIONS)
            seconds[peer] += run.seconds[-1]
            queries[peer] += run.queries[-1]
    assert queries["ours"] == len(images) * opf.DE().default_budget
    rates = {side: queries[side] / seconds[side] for side in seconds}
    for peer in PEERS:
        note = f"batch {network.batch}, {network.form}"
        record(f"{name}: the DE, beside the peers", peer, rates[peer], "queries/s", baseline=True, note=note)
    record(f"{name}: the DE, beside plain", "plain ONNX Runtime", rates["plain"], "images/s", baseline=True)
    shares = f"cone {evaluations / seconds['ours'] / rates['plain']:.2f}x, memo {queries['ours'] / evaluations:.2f}x"
    for rival in "the peers", "plain":
        note = f"{len(images)} images, {results.setup.fast_path.precision}; {shares}"
        record(f"{name}: the DE, beside {rival}", "onepixel_fast", rates["ours"], "queries/s", note=note)


@slow
def test_time_to_the_same_success(record):
    """Each side gets the least budget at which it fools as many images as the peer's whole run did."""
    attack = attacker("allconv", RACE_IMAGES)
    pairs = zip(*correctly_classified(named("allconv"), RACE_IMAGES), strict=True)
    runs = [run_torchattacks(counted("allconv"), image, int(label), STEPS, POPULATION) for image, label in pairs]
    if not (found := sorted(int(run.queries[-1]) for run in runs if run.fooled)):
        pytest.skip("The peer fools none of these images; raise ONEPIXEL_RACE_IMAGES.")
    group = f"allconv: {len(runs)} images, beside torchattacks with {POPULATION} members and {STEPS} steps"
    # A smaller budget only cuts the peer's run short, so its record gives the time at any budget.
    seconds = sum(run.seconds_within(found[-1]) for run in runs)
    note = f"fools {len(found)}, at {found}"
    record(group, f"torchattacks, {found[-1]:,} queries", seconds, "s", baseline=True, note=note)

    usual = measure(functools.partial(attack, budget=USUAL_BUDGET), 0, CLOCK)
    budget = successes(usual.answer)[: len(found)][-1]
    # The search paces itself by its budget.
    while len(successes((least := measure(functools.partial(attack, budget=budget), 0, CLOCK)).answer)) < len(found):
        budget += 1 + budget // 4
        assert budget <= opf.DE().default_budget, "the peer fools more"
    for queries, (seconds, results) in (budget, least), (USUAL_BUDGET, usual):
        note = f"fools {len(successes(results))}, at {successes(results)}"
        record(group, f"guided, {queries:,} queries", seconds, "s", note=note)


@slow
def test_the_papers_de_on_the_same_images(record):
    seconds, results = measure(functools.partial(attacker("allconv", RACE_IMAGES), strategy="de"), 0, CLOCK)
    note = f"fools {len(successes(results))}, at {successes(results)}"
    record(f"allconv: {len(results)} images", "the paper's DE", seconds, "s", note=note)

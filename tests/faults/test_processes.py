"""The library inside other programs: forked, threaded, pickled and limited."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import catcore

TREE = "((a:1,g:1):1,(b:1,c:1):1,(d:1,(e:1,f:1):1):1);"

FORKED = """
import multiprocessing, sys
import catcore

def work(name):
    run = catcore.run(sys.argv[1], sweeps=10, bootstrap=100, seed=1, threads=2)
    catcore.test_symmetry(sys.argv[1], formats="svg,pdf,png", out=f"{sys.argv[2]}/{name}")
    frames = run.sampling.sites, run.sampling.convergence, run.symmetry.pairs
    return run.tree.newick(), [frame.rows() for frame in frames]

parent = work("parent")
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert repr(pool.apply_async(work, ["child"]).get(60)) == repr(parent)
"""


def test_a_forked_child_gives_its_parents_results(small, tmp_path):
    subprocess.run([sys.executable, "-c", FORKED, small, tmp_path], check=True)


def test_threads_share_inputs_and_a_likelihood(small, tmp_path):
    alignment = catcore.read_alignment(small)
    likelihood = catcore.Likelihood(alignment, "LG+G4")

    def work(job, out=None):
        trees = [
            catcore.parse_tree(TREE).for_taxa(np.roll(alignment.names, job + k).tolist())
            for k in range(20)
        ]
        scores = [likelihood.log_likelihood(tree, alpha=1 + job) for tree in trees]
        run = catcore.run(alignment, sweeps=10, bootstrap=0, seed=job, threads=2, out=out)
        return scores, run.tree.newick()

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(work, range(4), [tmp_path / name for name in "abcd"]))
    assert together == list(map(work, range(4)))


def test_objects_pickle(small):
    run = catcore.run(small, guide=TREE, sweeps=10, bootstrap=100, seed=1)
    likelihood = catcore.Likelihood(small, "LG+G4{1}", run.sampling.profiles)
    tests = catcore.test_topologies(small, [TREE, run.tree], replicates=1000)
    estimate = catcore.estimate(catcore.run, small)
    again = pickle.loads(pickle.dumps((run, likelihood, tests, estimate)))
    assert again[0].tree.newick() == run.tree.newick()
    assert again[0].cca.bins.equals(run.cca.bins)
    assert again[1].log_likelihood(TREE) == likelihood.log_likelihood(TREE)
    assert again[2].tests.equals(tests.tests) and again[3] == estimate


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="there is no affinity mask here")
def test_threads_follow_the_affinity_mask(small):
    allowed = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, [min(allowed)])
        assert catcore.estimate(catcore.infer_tree, small).threads == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_the_results_of_every_other_analysis_pickle(small):
    chains, other = {"sweeps": 8, "seed": 1}, "((a,b),(g,c),(d,(e,f)));"
    results = [
        catcore.compare_hypotheses(small, [TREE, other], "Poisson+G4", replicates=100, **chains),
        catcore.check_adequacy(small, "Poisson+CAT+G4", topology=TREE, replicates=20, **chains),
        catcore.cross_validate(small, ["LG", "Poisson+CAT+G4"], topology=TREE, folds=2, **chains),
        catcore.heteropecilly(small, {"x": [*"abc"], "y": [*"defg"]}, replicates=2, **chains),
        catcore.felsenstein_study(1, sites=50, replicates=1, methods="LG", seed=1),
        catcore.simulate(TREE, 50, seed=1),
        catcore.cluster_profiles(catcore.Profiles(np.eye(20), "paml"), 2, seed=1),
    ]
    for result in results:
        assert repr(pickle.loads(pickle.dumps(result)).summary()) == repr(result.summary())

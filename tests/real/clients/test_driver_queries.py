"""The simulated driver's queries and graph updates, as NVIDIA's Python bindings see them."""

from client_runs import PROGRAMS, python_with


def test_queries_and_graph_updates(run, tmp_path):
    python = python_with("cuda-bindings-13", tmp_path)
    job = run([python, "-B", PROGRAMS / "bindings_queries.py"], preload=None)
    # An update changes the executable graph, and not the graph that it was made from.
    assert [row[1:] for row in job.sim_log("kernel")] == [
        ("before", "1,1,1"),
        ("after", "2,1,1"),
        ("before", "1,1,1"),
    ]

"""`driftline perf`: a load generator for the Open Inference Protocol, after perf_analyzer."""

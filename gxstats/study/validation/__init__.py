"""The validation workflow.

``workflow.run_validation`` takes the ``config`` and runs these steps:

1. ``settings`` checks the options, and takes defaults from the plan.
2. ``preparation`` looks up the ``columns``, selects the ``population``, aligns the samples once,
   infers ``patient_links`` and counts the ``exclusions``. It returns the ``data``.
3. ``binary``, or ``survival`` for a time-to-event ``endpoint``, analyses the data.
4. ``verdict`` compares the results with the plan, and ``deviations`` the analyst's choices.
5. ``result`` holds the estimates, the verdict and the notes.
"""

lazy from gxstats.study.validation.result import Validation

__all__ = ["Validation"]

"""The development workflow."""

lazy from gxstats.study.development.result import Development

__all__ = ["Development"]

"""The soak: churn and faults against a real controller. See docs/reference/performance.md."""

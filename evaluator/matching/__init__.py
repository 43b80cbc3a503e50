"""When a retrieved document is the expected one, and when a text holds an expected passage."""

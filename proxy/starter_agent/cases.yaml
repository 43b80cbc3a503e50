# Put your own questions here. An expected document is a URL, or a domain for any page of it.
# A verdict needs at least six cases on which the versions differ, so aim for fifty or more.
- id: sqlite-wal
  prompt: Can I read an SQLite database while another process writes to it?
  expected_documents: [sqlite.org]
- id: python-venv
  prompt: How do I keep one Python project's packages apart from another's?
  expected_documents: [python.org]
- id: git-reflog
  prompt: I reset my Git branch and lost a commit. Can I get it back?
  expected_documents: [git-scm.com]
- id: postgres-vacuum
  prompt: Why does my Postgres table stay large after I delete rows?
  expected_documents: [postgresql.org]
- id: browser-cors
  prompt: Why does the browser block my script's request to another domain?
  expected_documents: [developer.mozilla.org]
- id: rust-borrowing
  prompt: Why does Rust not let me use a string after passing it to a function?
  expected_documents: [rust-lang.org]
- id: docker-volumes
  prompt: How do I keep my data when a Docker container is removed?
  expected_documents: [docs.docker.com]
- id: kubernetes-probes
  prompt: How does Kubernetes know that my app is ready for traffic?
  expected_documents: [kubernetes.io]

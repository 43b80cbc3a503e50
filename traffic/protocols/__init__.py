"""What requests and answers mean: searches and page reads, LightRAG's lists, event streams."""

"""Files that no one service owns: job tables, test reports, logs, spans and exports."""

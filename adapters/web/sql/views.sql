SELECT table_name AS name, list(column_name ORDER BY column_index) AS columns
FROM duckdb_columns()
WHERE schema_name = 'main' AND NOT internal
GROUP BY name
ORDER BY name

DROP TABLE clicks_local;

<test max_ignored_relative_change="0.2">
    <!-- Range filters on a sorted key. -->

    <settings><max_threads>1</max_threads></settings>
    <substitutions>
        <substitution>
            <name>limit</name>
            <values><value>10</value><value>50</value></values>
        </substitution>
    </substitutions>

    <create_query>
        CREATE TABLE tab (col UInt64)
        ENGINE = MergeTree ORDER BY col
    </create_query>
    <fill_query>INSERT INTO tab SELECT number % 100 FROM numbers(10000000)</fill_query>

    <!-- Reads only a part of the key. -->
    <query>SELECT sum(col) FROM tab WHERE col &lt; {limit}</query>

    <drop_query>DROP TABLE IF EXISTS tab</drop_query>
</test>

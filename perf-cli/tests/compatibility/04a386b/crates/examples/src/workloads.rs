mod example_1 {
    use perf_runtime::prelude::*;

    /// Are smaller granules worth it?
    #[perf_test]
    fn granules(t: &mut Test, #[values(1, 8)] workers: Subst<u32>) {
        t.workload(
            Properties::from_text("recordcount=100000\nrequestdistribution=zipfian")
                .set("threadcount", workers)
                .set("clickhouse.granularity", Sides { reference: 8192, tested: 128 }),
        );
    }
}

mod example_2 {
    use perf_runtime::prelude::*;
    use perf_runtime::workload::{Client, Fields, PropertySet, Result, Workload, register_workload};

    struct Inboxes {
        users: u64,
    }

    impl Workload for Inboxes {
        type Worker = ();

        fn init(properties: &PropertySet) -> Result<Self> {
            Ok(Inboxes { users: properties.number("users", 100, 1..=1_000_000)? })
        }

        fn init_worker(&self, _index: usize) -> Result<()> {
            Ok(())
        }

        async fn insert(&self, _: &mut (), client: &mut Client, number: u64) -> Result {
            let fields = Fields::from([("text".to_owned(), b"hello".to_vec())]);
            client.insert(format!("{}/{number}", number % self.users), fields).await
        }

        async fn transaction(&self, _: &mut (), client: &mut Client) -> Result {
            let user = client.random(0..self.users);
            let span = client.start("OPEN-INBOX");
            let messages = client.scan(format!("{user}/"), 20, None).await;
            client.finish(span, messages).map(drop)
        }
    }

    register_workload!("inboxes", Inboxes);

    #[perf_test]
    fn inboxes(t: &mut Test) {
        t.workload(Properties::from_text("workload=inboxes\nrecordcount=10000\nfieldnames=text"));
    }
}

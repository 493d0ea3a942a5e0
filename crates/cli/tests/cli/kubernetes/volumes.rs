//! The kinds of volumes, and what becomes of each.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::trial::*;
use crate::support::*;

pub fn pods_share_one_volume(trial: &Trial<'_>) {
    let line = format!("run --shared --pods 2 {SHORT_RUN} --read 50 --rate 200 --json");
    let result = trial.run(&format!("{line} --storage-class shared")).exits(0).result();
    let [first, second] = &pods_of(&result)[..] else { panic!("two pods") };
    assert_eq!(text_at(first, "/volume/volume_name"), text_at(second, "/volume/volume_name"));
    assert_eq!(first["volume"]["is_shared"], true);
    trial.assert_nothing_is_left();
}

pub fn an_existing_claim_and_its_files_survive(trial: &Trial<'_>) {
    let folder = trial.folder_of_volume(&trial.create_claim("payroll", json!({})));
    let ledger = folder.join("ledger");
    fs::write(&ledger, "precious").unwrap();
    let ownership = |path: &Path| fs::metadata(path).map(|it| (it.uid(), it.gid(), it.mode()));
    let before = (trial.sandbox.list(&folder), ownership(&ledger).unwrap());

    let line = format!("run --claim payroll --pods 2 {SHORT_RUN} --read 0 --rate 200 --json");
    let result = trial.run(&line).exits(0).result();
    assert!(number_at(&result, "/runs/0/write/ops") > 0.0);
    assert_eq!(pods_of(&result)[1]["volume"]["claim"], "payroll");
    assert_eq!(trial.objects(), ["PersistentVolumeClaim/payroll"]);
    let claim = &trial.list("persistentvolumeclaims")[0]["metadata"];
    for field in ["deletionTimestamp", "ownerReferences", "labels"] {
        assert!(claim[field].is_null(), "{claim}");
    }
    assert_eq!((trial.sandbox.list(&folder), ownership(&ledger).unwrap()), before);
    assert_eq!(fs::read_to_string(&ledger).unwrap(), "precious");
}

pub fn a_block_volume_is_written(trial: &Trial<'_>) {
    let line = format!("run --volume-mode block {SHORT_RUN} --read 50 --rate 200 --verify --json");
    let result = trial.run(&line).exits(0).result();
    assert_eq!(pods_of(&result)[0]["volume"]["mode"], "block");
    assert_eq!(result["environment"]["targets"][0]["kind"], "device");
    assert!(number_at(&result, "/runs/0/write/ops") > 0.0);
    assert_check(&result["runs"][0], "integrity", "pass", &[]);
    trial.assert_nothing_is_left();
}

pub fn a_retained_volume_is_named(trial: &Trial<'_>) {
    let line = format!("run --storage-class retained {SHORT_RUN} --rate 200");
    // With the least role iogauge cannot read the policy, and must still name the volume.
    for volume_count in [1, 2] {
        let earlier_volumes = trial.volume_names();
        let finished = trial.run(&line).exits(0);
        let mut volumes = trial.volume_names();
        assert_eq!(volumes.len(), volume_count);
        volumes.retain(|name| !earlier_volumes.contains(name));
        assert_contains(&finished.stderr, &["Retain", &volumes[0]]);
        assert_eq!(trial.objects(), [""; 0]);
        if volume_count == 1 {
            trial.grant_cluster_role();
        }
    }
}

pub fn a_dry_run_makes_nothing_and_prints_manifests_that_the_cluster_accepts(trial: &Trial<'_>) {
    let line = "run --storage-class standard --pods 2 --size 3GiB --dry-run";
    trial.run(line).exits(0).prints(&["kind: Job", "kind: PersistentVolumeClaim"]);
    let plan = trial.run(&format!("{line} --json")).exits(0).json();
    assert_eq!(trial.objects(), [""; 0]);
    assert_eq!(trial.kubectl("get events --output name"), "");

    let manifests = plan["manifests"].as_array().unwrap();
    assert_eq!(manifests.len(), 4);
    let file = trial.sandbox.path("manifests.json");
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": manifests });
    fs::write(&file, list.to_string()).unwrap();
    let file = file.to_str().unwrap();
    trial.namespace.kubectl(&["create", "--dry-run=server", "--filename", file]).unwrap();
}

pub fn kept_data_is_verified_and_then_cleaned(trial: &Trial<'_>) {
    let line = format!("run --storage-class standard --pods 2 {SHORT_RUN} --read 50 --rate 200");
    trial.run(&format!("{line} --verify --keep")).exits(0);
    let volumes = trial.volume_names();
    assert_eq!((volumes.len(), trial.objects().len()), (2, 2), "only the claims stay");
    let verify = "verify --storage-class standard";
    trial.run(verify).exits(0).prints(&["The data is intact", "4,096 blocks"]);

    let data_file = find_data_file(trial, &trial.folder_of_volume(&volumes[1]));
    let data_file = fs::File::options().write(true).open(data_file).unwrap();
    data_file.write_all_at(b"written by something else", 5000).unwrap();
    data_file.sync_all().unwrap();
    trial.run(verify).exits(1).prints(&["1 damaged block"]);

    trial.sandbox.run("clean --kubernetes").exits(0);
    assert_eq!(trial.objects().len(), 2);
    trial.sandbox.run("clean --kubernetes --kept").exits(0);
    trial.assert_nothing_is_left();
}

fn find_data_file(trial: &Trial<'_>, volume: &Path) -> PathBuf {
    let mut files = trial.sandbox.list(volume).into_iter().flat_map(|it| trial.sandbox.list(it));
    files.find(|path| path.extension().is_some_and(|it| it == "bin")).unwrap()
}

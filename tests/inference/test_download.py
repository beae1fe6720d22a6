from antiphon.inference import download


def test_a_model_of_which_one_file_is_on_disk_is_still_downloaded(tmp_path, monkeypatch):
    def snapshot(name, local_files_only, **_):
        for file in [] if local_files_only else ["config.json", "model.safetensors"]:
            (tmp_path / file).touch()
        return str(tmp_path)

    (tmp_path / "tokenizer.json").touch()
    monkeypatch.setattr(download.hub, "snapshot_download", snapshot)
    assert (download.fetch_model("some/model") / "model.safetensors").exists()

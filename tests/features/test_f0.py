import numpy as np
import parselmouth
import pytest
import soundfile
from parselmouth.praat import call
from scipy import stats

from bayes_fvc.data.columns import RECOMMENDED_F0_FEATURES
from bayes_fvc.data.table import read_table
from bayes_fvc.errors import RefusalError
from bayes_fvc.features import audio as reading
from bayes_fvc.features.f0 import extract_f0
from bayes_fvc.features.f0_settings import F0Settings
from bayes_fvc.features.f0_statistics import PAPER_PARAMETERS, describe
from bayes_fvc.features.tracking import track_sound
from bayes_fvc.report.f0_density import plot_f0_density, save_f0_densities


def row(files, **options):
    table = extract_f0(files, **{"min_seconds": 1} | options).complete_table()
    assert len(table) == 1
    return table.iloc[0]


def failure(files, **options):
    (failed,) = extract_f0(files, **options).failed
    return failed.message


def silence(seconds):
    return np.zeros(round(8000 * seconds))


def log_normal(hertz, frames, sd=0.12):
    quantiles = stats.norm.ppf((np.arange(frames) + 0.5) / frames)
    return hertz * np.exp(sd * np.random.default_rng(0).permutation(quantiles))


@pytest.mark.parametrize("name", ["a.wav", "a.flac"])
def test_audio_matches_praat(audio, voice, name):
    path = audio(voice(130, 2, rate=16000), name=name, rate=16000)
    sound = call(parselmouth.read(str(path)), "Resample", 8000, 50)
    pitch = call(sound, "To Pitch (ac)", 0.01, 30, 15, "no", 0.03, 0.3, 0.01, 0.35, 0.14, 300)
    ours = row(path, floor=30, ceiling=300)
    assert ours["seconds"] == pytest.approx(pitch.count_voiced_frames() / 100)
    assert ours["mean"] == pytest.approx(call(pitch, "Get mean", 0, 0, "Hertz"))
    assert ours["sd"] == pytest.approx(call(pitch, "Get standard deviation", 0, 0, "Hertz"))


def test_resampling_in_pieces_changes_nothing(audio, voice, monkeypatch):
    path = audio(voice(130, 5.3, rate=22050), rate=22050)
    whole = track_sound(reading.read_audio(path, None).sound, F0Settings())
    monkeypatch.setattr(reading, "_MOST_SAMPLES_AT_ONCE", 0)
    monkeypatch.setattr(reading, "_PIECE_SECONDS", 2)
    pieces = track_sound(reading.read_audio(path, None).sound, F0Settings())
    assert pieces.time == pytest.approx(whole.time)
    assert pieces.f0 == pytest.approx(whole.f0, abs=0.01)


@pytest.mark.parametrize("hertz", [68, 100, 120, 220, 420])
def test_default_suits_deep_and_high_voices(audio, voice, hertz):
    ours = row(audio(voice(hertz, 4)))
    assert np.exp(ours["modal_log_mean"]) == pytest.approx(hertz, rel=0.01)
    assert ours["seconds"] > 3.9
    assert ours["creak_share"] == 0


def test_noise_far_above_the_voice_is_left_out_unless_a_ceiling_is_given(audio, voice):
    path = audio(voice(110, 4), silence(0.2), voice(500, 0.4))
    assert row(path)["mean"] == pytest.approx(110, rel=0.01)
    assert row(path, ceiling=600)["mean"] > 135


def test_pitch_files_match_their_source(tmp_path, audio, voice, listing, text_file):
    sound = parselmouth.Sound(str(audio(voice(200, 1), silence(0.5), voice(180, 1))))
    pitch = sound.to_pitch(0.01)
    f0, tier = pitch.selected_array["frequency"], call(pitch, "Down to PitchTier")
    saves = {
        "text.Pitch": (pitch, "Save as text file"),
        "short.Pitch": (pitch, "Save as short text file"),
        "binary.Pitch": (pitch, "Save as binary file"),
        "text.PitchTier": (tier, "Save as text file"),
        "sheet.PitchTier": (tier, "Save as PitchTier spreadsheet file"),
        "bare.PitchTier": (tier, "Save as headerless spreadsheet file"),
    }
    for name, (content, command) in saves.items():
        call(content, command, str(tmp_path / name))
    paths = [tmp_path / name for name in saves]
    paths += [listing(f0, f"{n}.txt", mark) for n, mark in enumerate(["--undefined--", "0", ""])]
    cells = "".join(f"{n / 100},{value or ''}\n" for n, value in enumerate(f0))
    paths.append(text_file("a.csv", f"Time (s),F0 (Hz)\n{cells}"))
    for path in paths:
        ours = row(path)
        assert ours["mean"] == pytest.approx(f0[f0 > 0].mean()), path
        assert ours["seconds"] == pytest.approx(np.count_nonzero(f0) / 100), path


def test_statistics_match_scipy():
    f0 = log_normal(120, 1000)
    bandwidth = 0.9 * min(f0.std(ddof=1), stats.iqr(f0) / 1.34) * len(f0) ** -0.2
    grid = np.arange(100, 140, 0.005)
    density = stats.gaussian_kde(f0, bandwidth / f0.std(ddof=1))(grid)
    ours = describe(f0)
    assert ours["mode"] == pytest.approx(grid[density.argmax()], abs=0.05)
    assert ours["modal_density"] == pytest.approx(density.max(), rel=1e-3)
    assert ours["skew"] == pytest.approx(stats.skew(f0))
    assert ours["kurtosis"] == pytest.approx(stats.kurtosis(f0, fisher=False))


@pytest.mark.parametrize(("frames", "seconds"), [(2600, [10, 10, 6]), (2400, [10, 10])])
def test_a_usable_remainder_is_kept(listing, frames, seconds):
    result = extract_f0(listing(log_normal(120, frames)))
    assert result.table["seconds"].tolist() == seconds
    assert any("4.0 s were left out" in note for note in result.notes) == (frames == 2400)
    assert read_table(result.table).default_features("measurements") == RECOMMENDED_F0_FEATURES


@pytest.mark.parametrize(("hertz", "share"), [(110, 0.1), (110, 0.3), (210, 0.3)])
def test_creak_is_split_off(listing, hertz, share):
    creaky = round(1000 * share)
    modal = log_normal(hertz, 1000 - creaky)
    ours = row(listing([*modal, *log_normal(hertz / 2, creaky, sd=0.06)]))
    assert ours["creak_share"] == pytest.approx(share)
    assert ours["modal_log_mean"] == pytest.approx(np.log(modal).mean())
    assert ours["modal_log_sd"] == pytest.approx(np.log(modal).std(ddof=1))


def test_movement_is_measured_within_runs_of_voicing(listing):
    rise = 120 * 2 ** (np.arange(25) / 100)
    fall = 150 * 2 ** (-np.arange(25) / 100)
    ours = row(listing([*rise, 0, *rise, 0, *rise, 0, 0, *fall, 0] * 4))
    assert np.exp(ours["modal_log_slope"]) == pytest.approx(12)
    assert ours["modal_rise_share"] == pytest.approx(0.75)
    assert np.exp(ours["modal_log_run"]) == pytest.approx(0.25)
    assert ours["modal_log_base"] == pytest.approx(np.log(rise[2]))


@pytest.mark.parametrize("mains", [50, 60, 100, 120])
def test_hum_is_neither_voice_nor_creak(audio, voice, mains):
    hum = 0.2 * voice(mains, 3, depth=0)
    result = extract_f0(audio(hum, voice(140, 4), hum), min_seconds=1)
    ours = result.table.iloc[0]
    assert ours["seconds"] == pytest.approx(4, abs=0.25)
    assert ours["mean"] == pytest.approx(140, rel=0.01)
    assert ours["creak_share"] < 0.01
    assert "mains hum" in result.notes[0]
    assert "no voiced speech besides" in failure(audio(hum))


def test_smeared_hum_is_removed(listing):
    ours = row(listing([*log_normal(210, 500), *log_normal(60, 600, sd=0.06)]))
    assert (ours["seconds"], ours["creak_share"]) == (5, 0)


def test_preset_drops_short_and_barely_voiced_portions(audio, voice):
    noise = np.diff(np.random.default_rng(0).normal(0, 0.1, 8001))
    gap = silence(0.5)
    path = audio(
        gap, voice(120, 16), gap, voice(250, 0.2), gap, voice(250, 0.5), noise, gap, voice(120, 16)
    )
    table = extract_f0(path, preset="rose-zhang").table
    assert table["seconds"].tolist() == [30]
    assert table["mean"][0] == pytest.approx(120, abs=0.5)
    assert table["sd"][0] < 7
    assert read_table(table).default_features("measurements") == PAPER_PARAMETERS


def test_stereo_is_a_question(audio, voice):
    low, high = voice(110, 2), voice(210, 2)
    path = audio(np.column_stack([low, high]))
    assert "--channel" in failure(path)
    assert "no channel 3" in failure(path, channel=3)
    assert "not a channel" in failure(path, channel=0)
    assert row(path, channel=2)["median"] == pytest.approx(210, rel=0.02)
    assert row(audio(np.column_stack([low, low])))["median"] == pytest.approx(110, rel=0.02)


def test_textgrid_picks_out_one_speaker(audio, voice, textgrid):
    path = audio(voice(110, 3), voice(160, 3))
    assert "no TextGrid" in failure(path, tier="Ann")
    textgrid({"Ann": [(0, 4, "so um")], "Bob": [(3, 6, "yes")]})
    assert "several speakers" in failure(path)
    ours = row(path, tier="Ann")
    assert ours["mean"] == pytest.approx(110, rel=0.02)
    assert ours["seconds"] == pytest.approx(3, abs=0.05)
    assert row(path, textgrids=False)["seconds"] > 5.8
    textgrid({"Ann": [(0, 60, "so um")]})
    assert "belong together" in failure(path)


def test_pitch_files_never_join_audio_silently(audio, voice, listing):
    files = [audio(voice(120, 6)), listing(log_normal(120, 600), "b.txt")]
    assert row(files[0])["extraction"] != row(files[1])["extraction"]
    assert "--same-tracking" in failure(files)
    assert len(extract_f0(files, same_tracking=True).complete_table()) == 2


def test_silence_and_short_recordings_are_named(audio, voice):
    assert "is silent" in failure(audio(silence(2)))
    assert "no voiced speech" in failure(audio(np.random.default_rng(0).normal(0, 1e-3, 16000)))
    assert "too short" in failure(audio(voice(120, 0.01)))
    assert "too short for one replicate, which needs 5 s" in failure(audio(voice(120, 2)))


@pytest.mark.parametrize("name", ["a.wav", "a.flac"])
def test_damaged_audio_is_named(audio, voice, name):
    path = audio(voice(120, 8), name=name)
    whole = path.read_bytes()
    for content, message in [
        (whole[: len(whole) * 9 // 10], "cut short"),
        (b"", "is empty"),
        (b"not sound" * 99, "cannot be read as audio"),
    ]:
        path.write_bytes(content)
        assert message in failure(path)


def test_overlong_audio_is_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(reading.MAX_AUDIO_HOURS * 3600 + 1), 1)
    assert "The limit is" in failure(tmp_path / "a.wav")


def test_bad_pitch_files_are_named(listing, text_file):
    assert "hertz" in failure(listing(log_normal(12, 600)))
    assert "hertz" in failure(text_file("b.txt", "Time_s F0_mel\n0.01 100\n0.02 101\n"))
    assert "stylised" in failure(text_file("c.PitchTier", "0.1\t100\n0.9\t120\n1.5\t90\n"))
    cut = 'File type = "ooTextFile"\nObject class = "PitchTier"\n\n0\n1\n5\n0.1\n100\n'
    assert "cut short" in failure(text_file("d.PitchTier", cut))
    assert "steady tone" in failure(listing([200] * 600))


@pytest.mark.parametrize("options", [{"ceiling": 40}, {"floor": float("nan")}, {"preset": "x"}])
def test_bad_settings_are_refused(listing, options):
    with pytest.raises(RefusalError):
        extract_f0(listing([100, 101]), **options)


def test_plot_shows_each_replicate(tmp_path, listing):
    result = extract_f0(listing(log_normal(120, 3000), "$a^$.txt"), densities=True)
    (density,) = result.densities
    assert np.trapezoid(density.replicates, density.hertz) == pytest.approx(1, abs=0.01)
    assert len(plot_f0_density(density).axes[0].lines) == 3 + 3
    paths = save_f0_densities([density, density], tmp_path / "plots")
    assert len(set(paths)) == 2
    assert paths[0].read_bytes().startswith(b"\x89PNG")

"""Audio as it is seized, and pitch tracks as trackers write them. Every sound is simulated."""

import numpy as np
import pytest
import soundfile

from bayes_fvc.errors import RefusalError
from bayes_fvc.features.f0 import extract_f0
from tests.features.counting import extract_like

RATE = 8000
FORMATS = {
    "a.mp3": ("MP3", None),
    "a.ogg": ("OGG", "VORBIS"),
    "a.opus": ("OGG", "OPUS"),
    "a.sph": ("NIST", "ULAW"),
    "sphere.WAV": ("NIST", "PCM_16"),
    "a.wav": ("WAV", "PCM_24"),
    "a.aiff": ("AIFF", None),
    "a.au": ("AU", "ALAW"),
    "a.caf": ("CAF", None),
    "a.w64": ("W64", None),
    "a.rf64": ("RF64", None),
    "a.flac": ("FLAC", None),
}
V1_AUDIO = (
    "f0 v1 floor=45 ceiling=600 fit_ceiling=true voicing_threshold=0.3 cut_silences=false "
    "remove_hum=true split_creak=true replicate_seconds=10 min_seconds=5"
)
V1_LISTINGS = (
    "f0 v1 tracked_elsewhere=true remove_hum=true split_creak=true replicate_seconds=10 "
    "min_seconds=5"
)


def measured(files, **options):
    (row,) = extract_f0(files, min_seconds=0.5, **options).complete_table().itertuples()
    return row.seconds, row.mean


def failure(files, **options):
    (failed,) = extract_f0(files, min_seconds=0.5, **options).failed
    return failed.message


@pytest.fixture
def coded(tmp_path, voice):
    def write(name, container, coding):
        soundfile.write(tmp_path / name, voice(120, 6), RATE, coding, format=container)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_is_read_whole_or_refused(coded, name):
    path = coded(name, *FORMATS[name])
    seconds, mean = measured(path)
    assert seconds == pytest.approx(5.95, abs=0.05)
    assert mean == pytest.approx(120, rel=0.005)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 4 // 5])
    assert "cut short" in failure(path)


@pytest.mark.parametrize("coding", ["GSM610", "IMA_ADPCM", "MS_ADPCM", "G721_32", "PCM_U8"])
def test_the_codings_of_call_recorders_are_read(coded, coding):
    assert measured(coded("a.wav", "WAV", coding)) == pytest.approx((6, 120), rel=0.02)


def test_every_recording_in_a_folder_is_measured_or_named(tmp_path, coded):
    for name in ("a.wav", "a.sph", "a.mp3"):
        coded(name.replace("a.", f"{name[2:]}_1."), *FORMATS[name])
    (tmp_path / "m4a_1.m4a").write_bytes(b"\0\0\0\x20ftypM4A " + bytes(4000))
    result = extract_f0(tmp_path, pattern="{speaker}_{recording}")
    assert sorted(result.table["speaker"]) == ["mp3", "sph", "wav"]
    (failed,) = result.failed
    assert "m4a_1.m4a" in failed.message
    assert "ffmpeg" in failed.message
    coded("m4a_1.wav", *FORMATS["a.wav"])
    result = extract_f0(tmp_path, pattern="{speaker}_{recording}")
    assert len(result.complete_table()) == 4
    assert any("m4a_1.m4a" in note for note in result.notes)


def test_compressed_sphere_is_given_its_cure(coded):
    path = coded("a.sph", "NIST", "PCM_16")
    whole = path.read_bytes()
    header = whole[:1024].replace(b"-s3 pcm", b"-s26 pcm,embedded-shorten-v2.00")
    path.write_bytes(header[:1024] + b"ajkg" + whole[1024:30000])
    assert "ffmpeg" in failure(path)


def test_streamed_files_that_state_no_length_are_read(coded):
    flac, wav = coded("a.flac", "FLAC", None), coded("b.wav", "WAV", None)
    expected = measured(flac), measured(wav)
    content = bytearray(flac.read_bytes())
    content[22:42] = bytes(20)  # STREAMINFO's count of samples, and its checksum
    flac.write_bytes(content)
    content = bytearray(wav.read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4
    wav.write_bytes(content)
    assert (measured(flac), measured(wav)) == expected


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg"])
def test_joined_files_are_not_read_in_part(coded, name):
    path = coded(name, *FORMATS[name])
    path.write_bytes(path.read_bytes() + coded(f"b{name}", *FORMATS[name]).read_bytes())
    assert "only as far as 6.0 s" in failure(path)


@pytest.mark.parametrize("preset", ["default", "rose-zhang"])
@pytest.mark.parametrize("noise", ["click", "click in speech", "bang", "beep"])
def test_a_loud_noise_does_not_silence_a_quiet_voice(audio, voice, preset, noise):
    quiet = np.concatenate([0.02 * voice(120, 4), np.zeros(2 * RATE)])
    clean = measured(audio(quiet), preset=preset)
    if noise == "bang":
        quiet[5 * RATE :][:600] = np.random.default_rng(0).uniform(-0.99, 0.99, 600)
    elif noise == "beep":
        quiet[5 * RATE :][:600] = 0.99 * np.sin(2 * np.pi * 1000 * np.arange(600) / RATE)
    else:
        quiet[(5 if noise == "click" else 2) * RATE] = 0.99
    seconds, mean = measured(audio(quiet), preset=preset)
    assert seconds == pytest.approx(clean[0], abs=0.1)
    assert mean == pytest.approx(clean[1], rel=0.002)


@pytest.mark.parametrize("preset", ["default", "rose-zhang"])
def test_a_louder_second_speaker_changes_nothing(audio, voice, textgrid, preset):
    textgrid({"Ann": [(0, 3, "so um")], "Bob": [(3, 6, "yes")]})
    softer, louder = (
        measured(audio(0.02 * voice(120, 3), gain * voice(210, 3)), tier="Ann", preset=preset)
        for gain in (0.01, 1.5)
    )
    assert louder == softer
    assert louder[0] == pytest.approx(3, abs=0.1)  # half a window is lost at each end
    assert louder[1] == pytest.approx(121, rel=0.01)


def test_the_other_channels_leak_is_left_out(audio, voice):
    near = np.concatenate([0.2 * voice(120, 3), np.zeros(3 * RATE)])
    far = np.concatenate([np.zeros(3 * RATE), voice(190, 3)])
    apart = measured(audio(np.column_stack([near, far])), channel=1)
    leaking = audio(np.column_stack([near + 0.1 * far, far + 0.1 * near]))
    assert measured(leaking, channel=1) == pytest.approx(apart, rel=0.02)
    # Two people who speak at once on separate lines lose nothing.
    both = audio(np.column_stack([0.05 * voice(120, 6), far]))
    assert measured(both, channel=1)[0] > 5.9


@pytest.mark.parametrize(
    ("header", "voiced", "unvoiced"),
    [
        ("confidence", "0.9", "0.1"),
        ("Confidence (%)", "90", "10"),
        ("periodicity", "0.8", ""),
        ("voiced", "TRUE", "FALSE"),
        ("unvoiced", "0", "1"),
        ("voiced_flag,voiced_prob", "True,0.2", "False,0.1"),
    ],
)
def test_a_trackers_own_voicing_is_heeded(text_file, header, voiced, unvoiced):
    rows = [f"{115 + n % 11},{voiced}" for n in range(110)] + [f"160,{unvoiced}"] * 90
    cells = "".join(f"{n / 100},{row}\n" for n, row in enumerate(rows))
    path = text_file("a.csv", f"time,frequency,{header}\n{cells}")
    assert measured(path) == pytest.approx((1.1, 120))


def test_a_voicing_column_that_cannot_be_understood_is_named(text_file):
    path = text_file("a.csv", "time,f0,voicing\n0.01,120,1\n0.02,121,maybe\n")
    assert "column 'voicing': 'maybe'" in failure(path)


def test_tables_of_the_first_version_are_never_mixed_with_changed_measurements(
    audio, voice, text_file
):
    sound = audio(voice(120, 6))
    assert extract_like(sound, "f0", "")["extraction"][0].startswith("f0 v2 ")
    with pytest.raises(RefusalError, match="earlier version"):
        extract_like(sound, "f0", V1_AUDIO)
    cells = "".join(f"{n / 100},{115 + n % 11},0.9\n" for n in range(600))
    plain = text_file("plain.csv", f"time,f0,intensity\n{cells}")
    for like in ("", V1_LISTINGS):
        assert extract_like(plain, "f0", like)["extraction"][0] == V1_LISTINGS
    judged = text_file("judged.csv", f"time,f0,confidence\n{cells}")
    assert extract_like(judged, "f0", "")["extraction"][0].startswith("f0 v2 ")
    with pytest.raises(RefusalError, match="confidence"):
        extract_like(judged, "f0", V1_LISTINGS)

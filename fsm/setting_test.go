package fsm

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhatAServerHeldIsTheOldValueAndComesBackWithAnUndo(t *testing.T) {
	r := newReplica(t)
	put := func(value string, found *FoundSetting) PutSetting {
		return PutSetting{Setting: Setting{Namespace: "site", Key: "zone", Value: value}, Found: found}
	}
	r.applyAll(put("south", nil), put("south", &FoundSetting{Value: new("north")}), put("east", &FoundSetting{Value: new("east")}))
	change, refusal := r.View().Change(2)
	require.Nil(t, refusal)
	require.Equal(t, []ConfigChange[string]{{Scope: "site", Name: "zone", Before: new("north"), After: new("south")}}, change.Settings)
	require.EqualValues(t, 2, r.View().meta.LastChange, "what the server held already is no change")

	r.applyAll(Undo{ID: 2})
	value, _ := r.View().Setting("site", "zone")
	require.Equal(t, "north", value)
	require.Equal(t, []int{1, 3}, []int{LevelOf(put("", nil)), LevelOf(put("", &FoundSetting{}))})
}

func TestABrokerSettingIsFoundAgainByItsKey(t *testing.T) {
	for _, want := range []BrokerSetting{
		{Kind: WritePerm, Broker: "a:b@c"},
		{Kind: ConsumeMode, Broker: "a:b@c", Topic: "orders", Group: "billing"},
		{Kind: ForbiddenTopic, Broker: "broker-a", Topic: "%RETRY%billing", Group: "billing"},
	} {
		got, ok := ParseBrokerSetting(BrokerNamespace, want.Key())
		require.True(t, ok)
		require.Equal(t, want, got)
		_, ok = ParseBrokerSetting("site", want.Key())
		require.False(t, ok, "a name server's own entry")
	}
}

func TestTheFoundSettingsOfLevel3StillMeanTheSame(t *testing.T) {
	setting := Setting{Namespace: BrokerNamespace, Key: "writePerm:broker-a", Value: Wiped}
	stored, _ := openGolden(t, "level3-settings", []Command{
		RaiseLevel{Level: foundSettingLevel},
		PutSetting{Setting: setting, Found: &FoundSetting{Value: new(Writable)}},
		PutSetting{Setting: Setting{Namespace: "site", Key: "zone", Value: "north"}, Found: &FoundSetting{}},
	})
	change, _ := stored.Change(1)
	require.Equal(t, new(Writable), change.Settings[0].Before)
}
